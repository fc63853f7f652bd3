# shellcheck shell=bash disable=SC2034,SC2154 # The selected server's variables are shared with servers.sh.
# Hive metastores with their warehouses on the `hdfs` cluster, and a Spark that reads their tables.

SPARK_VENV=$STATE/packages/spark

hive_select() {
    pid_files=("$dir/pid")
    version=$name port=2908${name#hive} cluster=hdfs
    [[ $name != hive-secure ]] || version=hive4 port=29085 cluster=hdfs-secure
}

hive_install() {
    spark_install
    [[ $name == hive2 ]] || conda_install "$JAVA_8" openjdk=8
    jars_install "$STATE/packages/$version" "$SUPPORT/$version/pom.xml"
}

hive_start() {
    local jars=$STATE/packages/$version metastore=org.apache.hadoop.hive.metastore
    local settings=() root=hdfs://127.0.0.1:28020 host=127.0.0.1
    "$SUPPORT/../servers.sh" start "$cluster"
    [[ $name != hive-secure ]] || root=hdfs://secure host=localhost
    secure hive.metastore.sasl.enabled=true "hive.metastore.kerberos.principal=hive/_HOST@$REALM"
    site_xml "$dir/conf/hive-site.xml" "hive.metastore.uris=thrift://$host:$port" "${settings[@]}"
    site_xml "$dir/server/hive-site.xml" "${settings[@]/_HOST/localhost}" \
        "hive.metastore.kerberos.keytab.file=$KDC/data/servers.keytab" \
        "hive.metastore.warehouse.dir=$root/tmp/$name" \
        "javax.jdo.option.ConnectionURL=jdbc:derby:$dir/derby;create=true" \
        datanucleus.schema.autoCreateAll=true \
        hive.metastore.schema.verification=false \
        metastore.thrift.bind.host=127.0.0.1 \
        "metastore.expression.proxy=$metastore.DefaultPartitionExpressionProxy" \
        "metastore.task.threads.always=$metastore.events.EventCleanerTask"
    if [[ $name == hive2 ]]; then
        # Spark ships all of Hive 2.3.
        java_17 "$dir/server:$STATE/hdfs/conf:$jars/*:$(echo "$SPARK_VENV"/lib/*/site-packages/pyspark/jars)/*"
    else
        java=("$JAVA_8/bin/java" -XX:+UseSerialGC -cp "$dir/server:$STATE/$cluster/conf:$jars/*")
    fi
    launch "$dir/pid" "${java[@]}" -Xmx1g -XX:TieredStopAtLevel=1 $metastore.HiveMetaStore -p "$port"
    await "$dir/pid" port_is_open "$port"
    [[ $name == hive-secure ]] || quietly "$SPARK_VENV/bin/python" -B "$SUPPORT/spark/metastores.py" "$port"
}

spark_select() {
    pid_files=("$dir/pid")
    port=29090
}

spark_install() {
    require java "$JAVA_VERSION"
    venv_install "$SPARK_VENV" "$SUPPORT/spark/requirements.txt"
}

spark_start() {
    "$SUPPORT/../servers.sh" start hive3
    launch "$dir/pid" env -u JAVA_HOME TZ=UTC LC_ALL=C.UTF-8 SPARK_LOCAL_IP=127.0.0.1 "HADOOP_CONF_DIR=$STATE/hdfs/conf" \
        "PYSPARK_PYTHON=$SPARK_VENV/bin/python" "$SPARK_VENV/bin/python" -B "$SUPPORT/spark/serve.py" "$port"
    await "$dir/pid" port_is_open "$port"
}
