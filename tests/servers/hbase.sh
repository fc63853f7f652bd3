# shellcheck shell=bash disable=SC2034,SC2154 # The selected server's variables are shared with servers.sh.
# HBase with ZooKeeper, a master and two region servers in one process, and its own Java client behind a port.

HBASE_JARS=$STATE/packages/hbase
HBASE_CLIENT=$STATE/packages/hbase-client

hbase_select() {
    pid_files=("$dir/client.pid" "$dir/pid")
    port=22181
    [[ $name == hbase ]] || pid_files=("$dir/pid") port=22191
}

hbase_install() {
    apt_install openjdk-17-jre-headless
    conda_install "$JAVA_8" openjdk=8
    jars_install "$HBASE_JARS" "$SUPPORT/hbase/pom.xml"
    once "$HBASE_CLIENT" "$(<"$SUPPORT/hbase/Client.java")" hbase_compile
}

hbase_compile() {
    mkdir "$HBASE_CLIENT"
    quietly "$JAVA_8/bin/javac" -proc:none -cp "$HBASE_JARS/*" -d "$HBASE_CLIENT" "$SUPPORT/hbase/Client.java"
}

hbase_java() {
    java_17 "${HBASE_CONF_DIR:-$STATE/hbase/conf}:$SUPPORT/hadoop:$HBASE_CLIENT:$HBASE_JARS/*"
    java+=(-Dorg.apache.hbase.thirdparty.io.netty.tryReflectionSetAccessible=true)
}

hbase_start() {
    # Without HDFS, HBase cannot recover from an unclean stop, so it starts empty.
    is_running "$dir/pid" || rm -rf "$dir/data"
    local settings=() HBASE_CONF_DIR=$dir/conf
    secure {hadoop,hbase}.security.authentication=kerberos hbase.rpc.protection=privacy \
        hbase.{master,regionserver}".kerberos.principal=hbase/_HOST@$REALM" \
        hbase.{master,regionserver}".keytab.file=$KDC/data/servers.keytab"
    [[ $name == hbase ]] || site_xml "$dir/conf/core-site.xml" hadoop.security.authentication=kerberos
    site_xml "$dir/conf/hbase-site.xml" "${settings[@]}" \
        "hbase.rootdir=file://$dir/data/root" \
        "hbase.tmp.dir=$dir/data/tmp" \
        hbase.unsafe.stream.capability.enforce=false \
        hbase.wal.provider=filesystem \
        hbase.zookeeper.quorum=127.0.0.1 \
        "hbase.zookeeper.property.clientPort=$port" \
        hbase.regionservers=2 \
        hbase.localcluster.assign.random.ports=true \
        hbase.{master,regionserver}.info.port=-1 \
        hbase.{master,unsafe.regionserver}.hostname=localhost \
        hbase.{master,regionserver}.ipc.address=127.0.0.1
    hbase_java
    launch "$dir/pid" "${java[@]}" -Xms2g -Xmx4g -Dlog.level=INFO org.apache.hadoop.hbase.master.HMaster start
    await "$dir/pid" grep -q 'Master has completed initialization' "$dir/pid.log"
    [[ $name == hbase ]] || return 0
    launch "$dir/client.pid" "${java[@]}" -Xmx1g Client serve $((port + 1))
    await "$dir/client.pid" port_is_open $((port + 1))
}

hbase_exec() {
    hbase_java
    exec "${java[@]}" Client "$@"
}
