#!/usr/bin/env bash
# Start a one-node Slurm on loopback, put sweeps through it, and stop it.
# It needs root, Debian's slurm-wlm, munge and iproute2, and `mixjax` on PATH.
set -euo pipefail

# Slurm's daemons bind every interface, so everything runs in a network that has only loopback.
if [ "${1:-}" != --isolated ]; then
  for tool in mixjax slurmctld slurmd munged ip unshare; do
    command -v "$tool" >/dev/null || { echo "$tool is not on PATH. See this script's header." >&2; exit 2; }
  done
  exec unshare --net "$0" --isolated
fi
ip link set lo up
ip addr add 127.0.0.2/8 dev lo # without a second address, getaddrinfo fails

work=$(mktemp -d)
chmod 755 "$work"
cd "$work"
stop() {
  scancel --user root 2>/dev/null || true
  sleep 1
  cat ./*.pid 2>/dev/null | xargs -r kill
  echo "Slurm is stopped. Its logs and the sweeps are in $work"
}
trap stop EXIT

host=$(hostname -s)
export SLURM_CONF=$work/slurm.conf
mkdir state spool
echo "CgroupPlugin=cgroup/v1" >cgroup.conf
echo "Name=gpu File=/dev/null" >gres.conf # enough to schedule a GPU job, not to run one
cat >slurm.conf <<CONF
ClusterName=mixjax
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$work/munge.sock,cred_expire=5
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
SlurmctldLogFile=$work/slurmctld.log
SlurmdLogFile=$work/slurmd.log
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=2
MaxArraySize=3
GresTypes=gpu
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000 Gres=gpu:1
PartitionName=main Nodes=ALL Default=YES State=UP
CONF
mungekey --create --keyfile munge.key
munged --force --key-file "$work/munge.key" --socket "$work/munge.sock" \
  --pid-file "$work/munged.pid" --log-file "$work/munged.log" --seed-file "$work/munge.seed"
slurmctld
slurmd

await() { for _ in $(seq 3000); do "$@" && return; sleep 0.1; done; echo "Timed out: $*" >&2; exit 1; }
idle() { sinfo --noheader --format %t | grep -q idle; }
drained() { [ -z "$(squeue --noheader)" ]; }
signal() { kill "-$2" $(scontrol listpids "$1" | awk 'NR > 1 && $1 > 0 && $3 == "0" { print $1 }'); }
job_of() { squeue --noheader --array --format '%K %A' | awk -v task="$1" '$1 == task { print $2 }'; }
await idle

sweep=(timeout 600 mixjax rates -m "seed=0,1" problem.m=6 replicates=30000)
slurm=("${sweep[@]}" launcher=slurm_cpu hydra.launcher.cpus_per_task=1 hydra.sweep.dir=slurm)

echo "== Job 0 is killed outright. Job 1 gets the signal that Slurm sends before a timeout."
"${slurm[@]}" >first.log 2>&1 &
launcher=$!
await test -e slurm/0/points/0_256.json
signal "$(job_of 0)" KILL
await test -e slurm/1/points/0_256.json
test ! -e slurm/1/result.json
scancel --signal USR2 "$(job_of 1)"
await test -e slurm/1/result.json
grep -h "Requeued job" slurm/.submitit/*/*_log.out
await drained
# submitit learns of a killed job from sacct. This Slurm keeps no accounts, so press Ctrl-C.
kill -INT "$launcher"
if wait "$launcher"; then echo "The interrupted sweep exited with 0." >&2; exit 1; fi
grep -A 1 "To resume" first.log
mixjax report slurm >partial.log 2>&1 || true
grep "Missing: job 0" partial.log

echo "== The same command resumes it."
"${slurm[@]}" >second.log 2>&1
"${sweep[@]}" hydra.sweep.dir=basic >basic.log 2>&1
for table in {0,1}/{rates,members,slopes}.csv; do cmp "slurm/$table" "basic/$table"; done
echo "The tables are byte-identical to those of an undisturbed local sweep."
mixjax report slurm

small=(timeout 300 mixjax rates -m launcher=slurm_cpu problem.m=2 "n=[16,64]" hydra.launcher.cpus_per_task=1)

echo "== After Ctrl-C the jobs go on, and resuming does not double them."
held=("${small[@]}" "seed=0,1" "hydra.launcher.setup=['sleep 600']" hydra.sweep.dir=held)
"${held[@]}" >held.log 2>&1 &
launcher=$!
await compgen -G "held/.submitit/*_1/*_submitted.pkl" >/dev/null
kill -INT "$launcher"
wait "$launcher" || true
if "${held[@]}" >doubled.log 2>&1; then exit 1; fi
grep "none was submitted" doubled.log
eval "$(grep -m 1 '^  scancel' held.log)"
await drained

echo "== A sweep too long for one array is submitted in several."
"${small[@]}" "seed=range(5)" hydra.sweeper.max_batch_size=3 hydra.sweep.dir=arrays >arrays.log 2>&1
mixjax report arrays | grep "5 runs finished"

echo "== A wrong partition gets one line."
if "${small[@]}" hydra.launcher.partition=nowhere hydra.sweep.dir=wrong 2>wrong.log >/dev/null; then exit 1; fi
grep "Slurm refused" wrong.log

echo "== Two tasks share one job, with nothing exported to them."
SBATCH_EXPORT=NONE "${small[@]}" hydra.launcher.tasks_per_node=2 distributed.coordinator=auto \
  hydra.sweep.dir=tasks >tasks.log 2>&1
grep '"count": 2' tasks/0/result.json

echo "== A GPU job is scheduled, and refuses to fall back to the CPU."
if JAX_PLATFORMS=cpu timeout 300 mixjax rates -m launcher=slurm_gpu hydra.sweep.dir=gpu >gpu.log 2>&1; then exit 1; fi
grep -m 1 "device=gpu is not available" gpu.log
echo "All Slurm checks passed."
