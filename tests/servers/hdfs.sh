# shellcheck shell=bash disable=SC2034,SC2154 # The selected server's variables are shared with servers.sh.
# HDFS clusters of one NameNode and one DataNode, and Hadoop's own shell.

HADOOP_JARS=$STATE/packages/hadoop
SHORT_LIVED_JVM=(-XX:TieredStopAtLevel=1 -Xshare:auto -XX:-UsePerfData)
ONE_DATANODE=(dfs.replication=1 dfs.datanode.hostname=localhost dfs.namenode.fs-limits.min-block-size=65536
    dfs.namenode.safemode.{extension,threshold-pct}"=0")

hdfs_select() {
    pid_files=("$dir/datanode.pid" "$dir/namenode.pid")
    case $name in
        hdfs) port=28020 ;;
        hdfs-fragile) port=28120 ;;
    esac
}

hdfs_install() {
    apt_install openjdk-17-jre-headless
    jars_install "$HADOOP_JARS" "$SUPPORT/hadoop/pom.xml"
    # The daemons insist on these, though they serve no pages here.
    mkdir -p "$HADOOP_JARS"/webapps/{hdfs,datanode,static}
}

hdfs_start() {
    local server=org.apache.hadoop.hdfs.server
    hdfs_configure
    hadoop_java "$dir/conf"
    once "$dir/data" "$name" quietly "${java[@]}" "${SHORT_LIVED_JVM[@]}" $server.namenode.NameNode -format
    launch "$dir/namenode.pid" "${java[@]}" -Xmx512m -Dlog.level=INFO $server.namenode.NameNode
    launch "$dir/datanode.pid" "${java[@]}" -Xmx512m -Dlog.level=INFO $server.datanode.DataNode
    await "$dir/namenode.pid" port_is_open "$port"
    await "$dir/datanode.pid" port_is_open $((port + 3))
    # Only a write proves the DataNode live: the NameNode lists a killed one for minutes.
    await "$dir/datanode.pid" hdfs_shell -put -f -d "$dir/conf/core-site.xml" /.ready
    if [[ ! -e $dir/data/.directories ]]; then
        hdfs_shell -mkdir -p /user /tmp
        hdfs_shell -chmod 777 /user /tmp
        touch "$dir/data/.directories"
    fi
}

# As the superuser, whoever the caller poses as.
hdfs_shell() (
    unset HADOOP_USER_NAME
    HADOOP_CONF_DIR=$dir/conf hadoop_exec fs "$@"
)

hdfs_configure() {
    site_xml "$dir/conf/core-site.xml" "fs.defaultFS=hdfs://127.0.0.1:$port" "hadoop.tmp.dir=$dir/data"
    site_xml "$dir/conf/hdfs-site.xml" "${ONE_DATANODE[@]}" \
        "dfs.namenode.http-address=127.0.0.1:$((port + 1))" \
        "dfs.datanode.address=127.0.0.1:$((port + 2))" \
        "dfs.datanode.ipc.address=127.0.0.1:$((port + 3))" \
        "dfs.datanode.http.address=127.0.0.1:$((port + 4))"
}

# site_xml FILE NAME=VALUE...: by a rename, as a client may be reading the file.
site_xml() {
    local property
    mkdir -p "$(dirname "$1")"
    {
        echo '<?xml version="1.0"?>'
        echo '<configuration>'
        for property in "${@:2}"; do
            echo "  <property><name>${property%%=*}</name><value>${property#*=}</value></property>"
        done
        echo '</configuration>'
    } >"$1.new"
    mv "$1.new" "$1"
}

# hadoop_java CONF_DIR: sets java to the start of a command line.
hadoop_java() { java_17 "$1:$SUPPORT/hadoop:$HADOOP_JARS:$HADOOP_JARS/*"; }

# java_17 CLASS_PATH: the same, for any of Hadoop's kin.
java_17() {
    local package
    java=(/usr/lib/jvm/java-17-openjdk-*/bin/java -XX:+UseSerialGC -cp "$1")
    for package in java.{nio,net,lang,lang.reflect,util,util.concurrent} sun.nio.ch jdk.internal.{misc,ref}; do
        java+=("--add-opens=java.base/$package=ALL-UNNAMED")
    done
}

hadoop_exec() {
    local class
    case ${1:-} in
        fs) class=fs.FsShell ;;
        haadmin) class=hdfs.tools.DFSHAAdmin ;;
        fetchdt) class=hdfs.tools.DelegationTokenFetcher ;;
        credential) class=security.alias.CredentialShell ;;
        *) die "of Hadoop's commands, only fs, haadmin, fetchdt and credential are available" ;;
    esac
    hdfs_install
    hadoop_java "${HADOOP_CONF_DIR:-$STATE/hdfs/conf}"
    # Java takes the encoding of file names from the locale.
    LC_ALL=C.UTF-8 exec "${java[@]}" "${SHORT_LIVED_JVM[@]}" ${KRB5_CONFIG:+"-Djava.security.krb5.conf=$KRB5_CONFIG"} \
        "org.apache.hadoop.$class" "${@:2}"
}
