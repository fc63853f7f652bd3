# shellcheck shell=bash disable=SC2034,SC2154 # The selected server's variables are shared with servers.sh.
# SeaweedFS as an S3 server, with the bucket `ladle`.

SEAWEED=$STATE/packages/seaweedfs

s3_select() {
    pid_files=("$dir/pid")
    port=28333
}

s3_install() { conda_install "$SEAWEED" seaweedfs=4.18; }

s3_start() {
    is_running "$dir/pid" || rm -rf "$dir/data"
    mkdir -p "$dir/data"
    echo '{"identities": [{"name": "tests", "actions": ["Admin", "Read", "List", "Write"],
        "credentials": [{"accessKey": "test-access", "secretKey": "test-s3cr3t"}]}]}' >"$dir/identities.json"
    site_xml "$dir/conf/core-site.xml" "fs.s3a.endpoint=http://127.0.0.1:$port" fs.s3a.path.style.access=true \
        fs.s3a.access.key=test-access fs.s3a.secret.key=test-s3cr3t
    launch "$dir/pid" "$SEAWEED/bin/weed" server "-dir=$dir/data" -ip=127.0.0.1 -ip.bind=127.0.0.1 \
        -master.port=$((port + 1)) -master.telemetry=false -master.volumeSizeLimitMB=4096 -volume.max=64 \
        -volume.port=$((port + 2)) -volume.preStopSeconds=0 -filer.port=$((port + 3)) \
        -s3 "-s3.port=$port" -s3.port.iceberg=0 "-s3.config=$dir/identities.json"
    await "$dir/pid" port_is_open "$port"
    await "$dir/pid" "$SUPPORT/../servers.sh" python -B "$SUPPORT/../readers/s3.py" ready ladle
}
