# shellcheck shell=bash disable=SC2034,SC2154 # The selected server's variables are shared with servers.sh.
# PostgreSQL. The account `root` needs no password, and every other one does.

postgres_select() {
    pid_files=("$dir/pid")
    port=25432 options=(-c fsync=off -c max_connections=300)
    [[ $name == postgres ]] || port=25433 options=(-c fsync=off -c shared_buffers=2GB -c max_wal_size=4GB)
    # It refuses to run as root, and no other user can enter root's home.
    data=$dir/data as_owner=()
    if ((EUID == 0)); then
        data=/var/tmp/ladle-$name-$(cksum <<<"$STATE" | cut -d' ' -f1)
        as_owner=(setpriv --reuid=postgres --regid=postgres --clear-groups env -C /)
    fi
    bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
    client=("$bin/psql" -X -qAt -v ON_ERROR_STOP=1 -h 127.0.0.1 -p "$port" -U root -d postgres)
}

postgres_install() {
    apt_install postgresql openssl
    once "$TLS" localhost make_certificates
    postgres_select
}

postgres_start() {
    once "$data" "$name $(cksum <"$TLS/ca.pem")" postgres_initialize
    is_running "$dir/pid" || rm -f "$data/postmaster.pid"
    launch "$dir/pid" "${as_owner[@]}" "$bin/postgres" -D "$data" -h 127.0.0.1 -p "$port" -k '' -c timezone=UTC -c ssl=on \
        "${options[@]}"
    await "$dir/pid" "${client[@]}" -c 'SELECT 1'
}

postgres_initialize() {
    mkdir "$data"
    ((EUID != 0)) || chown postgres: "$data"
    quietly "${as_owner[@]}" "$bin/initdb" -D "$data" -U root -E UTF8 --locale C.UTF-8 --no-sync
    printf 'host all %s 127.0.0.1/32 %s\n' root trust all scram-sha-256 >"$data/pg_hba.conf"
    install -m 600 -o "$(stat -c %U "$data")" "$TLS/server-key.pem" "$data/server.key"
    cp "$TLS/server-cert.pem" "$data/server.crt"
}
