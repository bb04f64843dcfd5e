#!/usr/bin/env bash
# usage: run.sh COMMAND...
#
# Runs a command on the login host of a private Slurm cluster, whose compute hosts are n1 and n2.
#
# The whole cluster lives in namespaces of its own: its network has no link to the machine's, and
# its files are in a private /run. When the first process of the PID namespace ends, for whatever
# reason, the kernel kills the others and frees the rest. So there is no clean-up that could fail.
set -euo pipefail

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
shared=/run/cluster # All hosts see this folder.
own=/run/local      # Each host has its own folder of this name.
declare -A address=([login]=10.77.0.254 [n1]=10.77.0.1 [n2]=10.77.0.2)
declare -A clock_offset=([n1]=0 [n2]=86400)

# Gives this host its name and its own folders.
become_host() {
  hostname "$1"
  mount -t tmpfs tmpfs /dev/shm
  mount -t tmpfs tmpfs $own
}

set_up_login_host() {
  local host
  mount -t tmpfs tmpfs /run
  mkdir -p $own $shared/state
  become_host login
  {
    echo 127.0.0.1 localhost
    for host in "${!address[@]}"; do echo "${address[$host]} $host"; done
  } >$shared/hosts
  mount --bind $shared/hosts /etc/hosts
  ip link set lo up
  ip link add switch type bridge
  ip address add "${address[login]}/24" dev switch
  ip link set switch up

  cp "$here/slurm.conf" $shared
  echo CgroupPlugin=cgroup/v1 >$shared/cgroup.conf
  unset "${!SLURM_@}" "${!SBATCH_@}" "${!SRUN_@}"
  export SLURM_CONF=$shared/slurm.conf TMPDIR=$own
  slurmctld -D &>$shared/login.out &
}

start_compute_host() {
  local host=$1
  ip netns add "$host"
  ip link add "$host" type veth peer name eth0 netns "$host"
  ip link set "$host" master switch up
  ip -n "$host" address add "${address[$host]}/24" dev eth0
  ip -n "$host" link set eth0 up
  ip -n "$host" link set lo up
  mkdir -p "$shared/$host/spool"
  ip netns exec "$host" unshare --uts --ipc --time --monotonic "${clock_offset[$host]}" --fork \
    "$0" --compute-host "$host" &>"$shared/$host.out" &
}

wait_for_compute_hosts() {
  until [[ $(sinfo --noheader --responding --states=idle --format=%D 2>/dev/null) == 2 ]]; do
    if ((SECONDS > 120)); then
      tail -n 20 $shared/*.out >&2
      echo "cluster: Slurm did not start in 120 s; its logs are above." >&2
      exit 1
    fi
    sleep 0.2
  done
}

case ${1:?usage: run.sh COMMAND...} in
  --compute-host)
    [[ $(hostname) == login && -e $shared/$2 ]] || exit 2
    become_host "$2"
    exec slurmd -D -N "$2"
    ;;
  --login-host)
    (($$ == 1)) || exit 2 # Anywhere else, this would change the machine itself.
    set_up_login_host
    start_compute_host n1
    start_compute_host n2
    wait_for_compute_hosts
    "${@:2}"
    ;;
  *)
    # The two parent-death signals end the cluster even if this script is killed.
    PATH=$PATH:/usr/sbin:/sbin env --default-signal setpriv --pdeathsig KILL \
      unshare --net --uts --ipc --mount --pid --mount-proc --kill-child \
      "$0" --login-host "$@" <&0 &
    trap 'exit 130' INT
    wait $!
    ;;
esac
