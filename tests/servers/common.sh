# shellcheck shell=bash
# Installing things once, and running daemons by pid file. Also sourced by the other entry scripts.

SUPPORT=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/ladle
STATE=$(realpath -m "${LADLE_SERVERS:-$CACHE/servers}")
# Not yet 3.15: ConnectorX, one of the benchmark's peers, has no build for it.
PYTHON_VERSION=$(<"$SUPPORT/../../.python-version")
# Maven and Spark run on the Java on PATH. The servers under test are the releases that sites still run, and need
# older ones: Debian's Java 17 for Hadoop, HBase and Hive 2, and conda-forge's Java 8 for Sqoop, Hive 3 and Hive 4.
JAVA_VERSION=25
MAVEN_VERSION=3.10
# Outside the checkout, so that a fresh clone reuses the compiled dependencies.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$CACHE/target}

say() { echo "${0##*/}: $*" >&2; }

die() {
    say "$@"
    exit 1
}

# lock NAME: held until the current (sub)shell exits.
lock() {
    local fd
    mkdir -p "$STATE/locks"
    exec {fd}>"$STATE/locks/$1"
    flock "$fd"
}

# quietly COMMAND...: shows the output only on failure.
quietly() {
    local output
    output=$("$@" 2>&1 </dev/null) || die "failed: $*"$'\n'"$(tail -n 40 <<<"$output")"
}

# once DIR RECIPE COMMAND...: has COMMAND fill an empty DIR, unless it has finished doing so for this RECIPE.
once() (
    local target=$1 recipe=$2
    lock "once${target//\//-}"
    if [[ -e $target/.recipe && $(<"$target/.recipe") == "$recipe" ]]; then return; fi
    say "preparing $target"
    rm -rf "$target"
    mkdir -p "$(dirname "$target")"
    "${@:3}"
    echo "$recipe" >"$target/.recipe"
)

apt_install() (
    local package missing=() sudo=()
    lock apt
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || sudo=(sudo)
    say "installing ${missing[*]}"
    quietly "${sudo[@]}" apt-get update
    quietly "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}"
)

install_build_tools() {
    command -v cargo >/dev/null || die "cargo is not on PATH: install Rust with rustup"
    command -v g++ >/dev/null || apt_install g++
    apt_install libc6-dev make pkg-config libssl-dev
}

# require PROGRAM VERSION: fails unless the one on PATH is of that version or newer.
require() {
    local found
    found=$("$1" --version 2>/dev/null | grep -owE '[0-9]+(\.[0-9]+)*' | sed -n 1p) || true
    printf '%s\n' "$2" "${found:-0}" | sort --check=quiet --version-sort ||
        die "$1 $2 or newer is required, but PATH has ${found:-none}"
}

# conda_install DIR SPEC...
conda_install() { once "$1" "${*:2}" conda_create "$@"; }

conda_create() {
    command -v micromamba >/dev/null || die "micromamba is not on PATH, and MySQL and Java 8 come from conda-forge." \
        "It is one static binary: follow 'Micromamba Installation' in the Mamba manual, then run this again."
    lock conda # All environments share one package cache.
    quietly micromamba create -y --override-channels -c conda-forge -p "$@"
}

# jars_install DIR POM: the POM's run-time dependencies.
jars_install() { once "$1" "$(<"$2")" jars_copy "$@"; }

jars_copy() {
    require java "$JAVA_VERSION"
    require mvn "$MAVEN_VERSION"
    lock maven # Maven's local repository is not safe for two writers.
    quietly mvn -B -f "$2" org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies \
        -DincludeScope=runtime -DoutputDirectory="$1" -DmarkersDirectory="$1/.markers"
}

# venv_install DIR REQUIREMENTS
venv_install() { once "$1" "$PYTHON_VERSION $(<"$2")" venv_create "$@"; }

venv_create() {
    local python=python$PYTHON_VERSION
    if ! "$python" -c 'import ensurepip' 2>/dev/null; then
        command -v micromamba >/dev/null ||
            die "Python $PYTHON_VERSION is required. Put $python, with its venv module, on PATH; or micromamba, to fetch it."
        conda_install "$STATE/packages/cpython" "python=$PYTHON_VERSION"
        python=$STATE/packages/cpython/bin/python
    fi
    quietly "$python" -m venv "$1"
    quietly "$1/bin/pip" install -r "$2"
}

# launch PID_FILE COMMAND...: starts a daemon unless it runs. It logs to PID_FILE.log.
launch() {
    local pid_file=$1 fd
    if is_running "$pid_file"; then return; fi
    (
        # An inherited descriptor would hold our locks, or keep the caller's pipe open.
        for fd in "/proc/$BASHPID/fd/"*; do
            fd=${fd##*/}
            if ((fd > 2)); then exec {fd}>&-; fi
        done
        cd "$(dirname "$pid_file")" || exit
        exec setsid "${@:2}"
    ) </dev/null >"$pid_file.log" 2>&1 &
    echo $! >"$pid_file"
    identity $! >"$pid_file.identity" || true
    disown
}

# Pids are reused; the boot and the start time are not. Fails for a process that has exited.
identity() {
    local stat fields
    read -r stat 2>/dev/null <"/proc/$1/stat" || return
    read -ra fields <<<"${stat##*) }"
    [[ ${fields[0]} != [ZX] ]] && echo "$(</proc/sys/kernel/random/boot_id) ${fields[19]}"
}

is_running() {
    local now
    [[ -s $1 && -s $1.identity ]] && now=$(identity "$(<"$1")") && [[ $now == "$(<"$1.identity")" ]]
}

terminate() {
    local signal=TERM deadline=$((SECONDS + 60))
    while is_running "$1"; do
        ((SECONDS < deadline)) || signal=KILL
        [[ -z $signal ]] || kill "-$signal" "$(<"$1")" 2>/dev/null || true
        signal=
        sleep 0.1
    done
    rm -f "$1" "$1.identity"
}

# await PID_FILE PROBE...: until PROBE succeeds; gives up at once if the daemon exits.
await() {
    local output deadline=$((SECONDS + 300))
    until output=$("${@:2}" 2>&1 </dev/null); do
        if ! is_running "$1" || ((SECONDS > deadline)); then
            die "not ready: $output"$'\n'"$1.log ends with:"$'\n'"$(tail -n 20 "$1.log")"
        fi
        sleep 0.3
    done
}

port_is_open() { (: <>"/dev/tcp/127.0.0.1/$1"); }

# borrow_servers NAME...: starts them, and on exit stops those that were not already up.
borrow_servers() {
    local server
    borrowed=()
    for server; do
        [[ $("$SUPPORT/../servers.sh" status "$server") != stopped ]] || borrowed+=("$server")
    done
    ((${#borrowed[@]} == 0)) || trap '"$SUPPORT/../servers.sh" stop "${borrowed[@]}"' EXIT
    "$SUPPORT/../servers.sh" start "$@"
}
