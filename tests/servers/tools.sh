# shellcheck shell=bash
# Outside programs that check what ladle writes, or write what it must read.

VENV=$STATE/packages/python
JAVA_8=$STATE/packages/java-8
SQOOP_JARS=$STATE/packages/sqoop

python_install() { venv_install "$VENV" "$SUPPORT/requirements.txt"; }

python_exec() {
    python_install
    exec "$VENV/bin/python" "$@"
}

sqoop_install() {
    conda_install "$JAVA_8" openjdk=8
    jars_install "$SQOOP_JARS" "$SUPPORT/sqoop/pom.xml"
}

sqoop_exec() {
    sqoop_install
    # Sqoop hands its class path to javac, which expands no wildcard.
    local class_path
    printf -v class_path '%s:' ${HADOOP_CONF_DIR:+"$HADOOP_CONF_DIR"} "$SUPPORT/sqoop/conf" "$SQOOP_JARS"/*.jar
    # --direct runs mysqldump from PATH.
    HADOOP_MAPRED_HOME=$SQOOP_JARS PATH=$MYSQL_84/bin:$PATH LC_ALL=C.UTF-8 \
        exec "$JAVA_8/bin/java" -cp "$class_path$JAVA_8/lib/tools.jar" org.apache.sqoop.Sqoop "$@"
}
