# shellcheck shell=bash disable=SC2034,SC2154 # The selected server's variables are shared with servers.sh.
# MySQL and MariaDB. The 8.4 client serves for all of them.

MYSQL_84=$STATE/packages/mysql-8.4
TLS=$STATE/tls

mysql_select() {
    pid_files=("$dir/pid")
    mysqld=$MYSQL_84/bin/mysqld
    case $name in
        mysql)
            port=23306
            options=(--mysqlx=OFF --local-infile=1 --log-bin=binlog --binlog-expire-logs-seconds=3600
                "--ssl-ca=$TLS/ca.pem" "--ssl-cert=$TLS/server-cert.pem" "--ssl-key=$TLS/server-key.pem")
            ;;
        mariadb)
            port=23307 mysqld=/usr/sbin/mariadbd
            options=(--local-infile=1)
            ;;
        mysql57)
            port=23308 mysqld=$STATE/packages/mysql-5.7/bin/mysqld
            options=(--local-infile=1)
            ;;
        mysql9)
            port=23309 mysqld=$STATE/packages/mysql-9/bin/mysqld
            options=(--mysqlx=OFF --local-infile=0 --skip-log-bin)
            ;;
        mysql-bench)
            port=23310
            options=(--mysqlx=OFF --local-infile=1 --skip-log-bin
                --innodb-buffer-pool-size=4G --innodb-redo-log-capacity=2G)
            ;;
    esac
    base_options=(--no-defaults "--datadir=$dir/data")
    ((EUID != 0)) || base_options+=(--user=root)
    client=("$MYSQL_84/bin/mysql" --no-defaults --host=127.0.0.1 "--port=$port" --user=root
        --default-character-set=utf8mb4 --max-allowed-packet=256M)
}

mysql_install() {
    apt_install tzdata openssl
    conda_install "$MYSQL_84" mysql-server=8.4 mysql-client=8.4
    case $name in
        mysql) once "$TLS" localhost make_certificates ;;
        mariadb) apt_install mariadb-{server,client}-core ;; # Unlike mariadb-server, these bring no system service.
        mysql57) conda_install "${mysqld%/bin/*}" mysql=5.7 ;;
        mysql9) conda_install "${mysqld%/bin/*}" mysql-server=9 ;;
    esac
}

mysql_start() {
    once "$dir/data" "$name" mysql_initialize
    # After a reboot the pid in this file may be another process's, and the server would refuse to start.
    is_running "$dir/pid" || rm -f "$dir/data/socket.lock"
    # The socket's path is relative to the data directory, as an absolute one may be too long.
    launch "$dir/pid" "$mysqld" "${base_options[@]}" --bind-address=127.0.0.1 "--port=$port" --socket=socket \
        --character-set-server=utf8mb4 --default-time-zone=+00:00 --max-allowed-packet=256M \
        --max-connections=500 --innodb-flush-log-at-trx-commit=2 --sync-binlog=0 "${options[@]}"
    await "$dir/pid" mysql_is_ours
    if [[ ! -e $dir/data/.time-zones ]]; then
        # OFFSET is a reserved word in MariaDB.
        "$MYSQL_84/bin/mysql_tzinfo_to_sql" /usr/share/zoneinfo 2>/dev/null | sed $'s/ Offset,/ `Offset`,/' |
            "${client[@]}" --init-command='SET sql_log_bin = 0' mysql
        touch "$dir/data/.time-zones"
    fi
}

# Another server on the same port must not pass for this one.
mysql_is_ours() { [[ $("${client[@]}" -Nre 'SELECT @@datadir') -ef $dir/data ]]; }

mysql_initialize() {
    if [[ $name == mariadb ]]; then
        quietly mariadb-install-db "${base_options[@]}" --auth-root-authentication-method=normal --skip-test-db
    else
        quietly "$mysqld" "${base_options[@]}" --initialize-insecure
    fi
}

# The server's certificate names no IP address, so that connecting to 127.0.0.1 fails an identity check.
make_certificates() {
    local leaf=(-CA "$TLS/ca.pem" -CAkey "$TLS/ca-key.pem" -addext 'basicConstraints=critical,CA:FALSE')
    mkdir "$TLS"
    certificate ca.pem ca-key.pem 'ladle test CA' -addext keyUsage=critical,keyCertSign
    certificate server-cert.pem server-key.pem localhost "${leaf[@]}" \
        -addext subjectAltName=DNS:localhost -addext extendedKeyUsage=serverAuth
    certificate client-cert.pem client-key.pem 'ladle test client' "${leaf[@]}" -addext extendedKeyUsage=clientAuth
}

# certificate FILE KEY_FILE COMMON_NAME OPENSSL_ARGS...
certificate() {
    quietly openssl req -x509 -newkey rsa:2048 -nodes -days 3650 -out "$TLS/$1" -keyout "$TLS/$2" -subj "/CN=$3" "${@:4}"
}
