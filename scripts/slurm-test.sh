#!/bin/bash
# Runs a sweep through `subspan slurm` on a private one-node Slurm, requeues a task while it works, and compares the
# results with a plain run's. SUBSPAN names the binary; without it, the release binary is built.
set -euo pipefail
PATH=$PATH:/usr/sbin

fail() {
    echo "slurm-test: $*" >&2
    exit 1
}

for program in slurmctld slurmd sbatch scontrol squeue sinfo scancel munged mungekey ss; do
    command -v "$program" >/dev/null ||
        fail "$program is missing; on Debian or Ubuntu: apt-get install slurmctld slurmd slurm-client munge iproute2"
done

# Slurm's daemons listen on the address of the host's name, whatever address the configuration gives them.
host=$(hostname -s)
address=$(getent ahostsv4 "$(hostname)" | awk 'NR == 1 { print $1 }') || true
[[ $address == 127.* ]] || fail "$(hostname) does not resolve to a loopback address; give it one in /etc/hosts"

if [[ -z ${SUBSPAN:-} ]]; then
    root=$(cd "$(dirname "$0")/.." && pwd)
    (cd "$root" && cargo build --release --locked --package subspan)
    SUBSPAN=$(cd "$root" && realpath "${CARGO_TARGET_DIR:-target}/release/subspan")
fi

work=$(mktemp -d)
out="$work/it's 100%j done"
daemons=()

# Nothing that is set for a real cluster may reach this one, nor the reverse.
unset "${!SLURM_@}" "${!SBATCH_@}" "${!SQUEUE_@}" "${!SCANCEL_@}" "${!SINFO_@}" "${!SCONTROL_@}"
export SLURM_CONF=$work/slurm.conf

# Waits at most $1 seconds for a command to succeed.
within() {
    local deadline=$((SECONDS + $1))
    shift
    until "$@"; do
        ((SECONDS < deadline)) || return 1
        sleep 0.1
    done
}

has_ended() { ! kill -0 "$1" 2>/dev/null; }
is_node_idle() { [[ $(sinfo --noheader --format=%T 2>/dev/null) == idle ]]; }
has_saved_a_block() { [[ -f $1 && $(wc -l <"$1") -ge 2 ]]; }
has_saved_or_failed() { has_saved_a_block "$1" || is_queue_empty; }
is_queue_empty() {
    local jobs
    jobs=$(squeue --noheader 2>/dev/null) && [[ -z $jobs ]]
}

clean_up() {
    local status=$? index
    trap '' INT TERM HUP
    set +e
    ((status == 0)) || tail -n 20 "$work"/*.log "$out"/logs/*.log >&2
    # Tasks outlive slurmd, so they go first.
    if ((${#daemons[@]} == 3)); then
        scancel --partition=test
        within 30 is_queue_empty
    fi
    for ((index = ${#daemons[@]} - 1; index >= 0; index--)); do
        kill "${daemons[index]}" 2>/dev/null
        within 15 has_ended "${daemons[index]}" || kill -KILL "${daemons[index]}"
    done
    wait
    rm -rf "$work"
    exit "$status"
}
trap clean_up EXIT
trap 'exit 1' INT TERM HUP

# In a session of its own, so that Ctrl-C leaves it up until the jobs are cancelled.
start() {
    setsid "$@" >"$work/$1.log" 2>&1 &
    daemons+=($!)
}

port=$((20000 + RANDOM % 10000))
while [[ -n $(ss -Htan "sport = :$port or sport = :$((port + 1))") ]]; do
    port=$((port + 2))
done

# A copy, so that a build elsewhere cannot change the program between tasks.
cp "$(command -v "$SUBSPAN")" "$work/subspan"
cd "$work"
mkdir state spool
cat >slurm.conf <<EOF
ClusterName=subspan
SlurmctldHost=$host($address)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthType=auth/munge
# A requeued task waits until its old credential has expired.
AuthInfo=socket=$work/munge.socket,cred_expire=10
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
KillWait=10
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=2,batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=$address CPUs=2
PartitionName=test Nodes=$host Default=YES State=UP
EOF
cat >sweep.toml <<'EOF'
seed = 1
trials = 12000
k = [2, 5]
metrics = ["kl", "rmse"]
baseline = "pca"

[data]
kind = "shifted"
n = 60
n_test = 30
d = 20

[[projection]]
kind = "pca"

[[projection]]
kind = "gaussian"

[sweep]
"data.delta" = [0, 1, 2, 4]
EOF

mungekey --create --keyfile="$work/munge.key"
# munged wants a socket that every user can reach. --force lets it have one in a private folder.
start munged --foreground --force --socket="$work/munge.socket" --key-file="$work/munge.key" \
    --pid-file="$work/munged.pid" --seed-file="$work/munged.seed"
within 30 test -S munge.socket || fail "munged did not start"
start slurmctld -D
start slurmd -D -N "$host"
within 60 is_node_idle || fail "the node did not come up"
listening=$(ss -Htln "sport = :$port or sport = :$((port + 1))" | awk '{ print $4 }' | sort | xargs)
[[ $listening == "$address:$port $address:$((port + 1))" ]] || fail "Slurm is not on loopback alone: $listening"
echo "$(sinfo --version) is up on $listening"

./subspan slurm sweep.toml --shards 3 --out "$out" -- --cpus-per-task=1 --time=10 | tee submitted.log
array=$(sed -n 's/^job \([0-9]*\): 3 shards$/\1/p' submitted.log)

within 120 has_saved_or_failed "$out/shards/1-of-3.jsonl" || fail "task 1 did not start"
has_saved_a_block "$out/shards/1-of-3.jsonl" || fail "task 1 saved nothing"
scontrol requeue "${array}_1"
within 600 is_queue_empty || fail "the jobs did not end: $(squeue)"

cat "$out/logs/shard-1.log"
[[ $(<"$out/logs/shard-1.log") =~ resuming.*:\ ([0-9]+)\ of\ ([0-9]+)\ blocks ]] || fail "task 1 did not resume"
((BASH_REMATCH[1] < BASH_REMATCH[2])) || fail "task 1 had finished before it was requeued"

timeout --foreground 600 ./subspan run sweep.toml --out plain >plain.log 2>&1 || fail "the plain run failed"
for table in results.csv groups.csv; do
    cmp "plain/$table" "$out/$table" || fail "$table is not the plain run's"
done
echo "passed: the requeued task resumed, and the tables have a plain run's bytes"
