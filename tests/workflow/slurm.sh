#!/usr/bin/env bash
# Runs the demo on a real one-node Slurm, cancels a training job midway, and compares the table with a
# local run's. It installs packages and starts daemons, so run it as root in a disposable Debian machine.
set -euo pipefail
root_directory=$(cd "$(dirname "$0")/../.." && pwd)
command -v slurmctld >/dev/null || { apt-get update -qq && apt-get install -y -qq slurm-wlm munge; }

work_directory=$(mktemp -d)
cd "$work_directory"
chmod 755 .
mkdir state spool local cluster
# Job steps lose SLURM_CONF, so the config must be where Slurm looks by default. ln fails if one exists.
ln -s "$work_directory/slurm.conf" /etc/slurm/slurm.conf
trap 'rm /etc/slurm/slurm.conf; kill $(cat "$work_directory"/*.pid) 2>/dev/null || true' EXIT
cat >slurm.conf <<CONF
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$work_directory/munge.socket
StateSaveLocation=$work_directory/state
SlurmdSpoolDir=$work_directory/spool
SlurmctldPidFile=$work_directory/slurmctld.pid
SlurmdPidFile=$work_directory/slurmd.pid
SlurmctldLogFile=$work_directory/slurmctld.log
SlurmdLogFile=$work_directory/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
MinJobAge=600
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=$(nproc) RealMemory=16000
PartitionName=all Nodes=ALL Default=YES MaxTime=INFINITE State=UP
CONF
mungekey --create --keyfile munge.key
munged --force --key-file "$work_directory/munge.key" --socket "$work_directory/munge.socket" \
  --pid-file "$work_directory/munged.pid" --log-file "$work_directory/munged.log" \
  --seed-file "$work_directory/munged.seed"
slurmctld
slurmd
timeout 60 bash -c 'until sinfo -h -o %T | grep -qx idle; do sleep 1; done'

demo_command=(snakemake demo/table3.csv --snakefile "$root_directory/Snakefile"
  --configfile "$root_directory/config/demo.yaml" --config checkpoint_seconds=1 --resources gpu=0)
(cd local && "${demo_command[@]}" --cores all >run.log 2>&1)

cd cluster
"${demo_command[@]}" --profile "$root_directory/profiles/slurm" --slurm-status-command squeue \
  --slurm-no-account --slurm-init-seconds-before-status-checks 5 >run.log 2>&1 &
snakemake_pid=$!
until compgen -G "demo/.checkpoints/pretrained/*/*/*/*/phase0.h5" >/dev/null; do
  kill -0 $snakemake_pid || { cat run.log; exit 1; }
  sleep 0.2
done
scancel "$(squeue -h -o '%i %k' | awk '/rule_pretrain/ {print $1}')"
wait $snakemake_pid || { cat run.log; exit 1; }

grep -h "resumed at batch" demo/logs/pretrain/*/*/*/*.log
diff demo/table3.csv ../local/demo/table3.csv
echo "The cluster's table equals the local one."
