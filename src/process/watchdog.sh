trap '' HUP INT TERM
while read -r line; do
    case $line in
    +*) sessions="$sessions ${line#+}" ;;
    *) sessions=${line%%|*} directories=${line#*|} ;;
    esac
done
[ -n "$sessions$directories" ] || exit 0

tab=$(printf '\t')
(
    set -f
    IFS=$tab
    for path in $directories; do
        case ${path##*/} in .otto-*) rm -f "$path" ;; esac
    done
)

# A session may hold several process groups: `timeout`, for one, starts its own. Without /proc, `ps` shows no session
# ids, so the members are found once, as the descendants of the leaders' groups.
[ -d /proc/self ] || descendants=$(ps -A -o pid= -o ppid= -o pgid= | awk -v sessions=" $sessions " '
    { parent[$1] = $2; if (index(sessions, " " $3 " ")) member[$1] = 1 }
    END {
        for (process in parent) {
            for (ancestor = process; !(ancestor in member) && ancestor + 0 > 1 && (ancestor in parent);) ancestor = parent[ancestor]
            if (ancestor in member) print process
        }
    }')
signal() {
    for session in $sessions; do
        kill -s "$1" -- "-$session"
    done
    for process in $descendants; do
        kill -s "$1" "$process"
    done
    for stat in /proc/[0-9]*/stat; do
        read -r line <"$stat" || continue
        set -- "$1" ${line##*) }
        case " $sessions " in *" $5 "*) kill -s "$1" "${line%% *}" ;; esac
    done
}
signal TERM
sleep 0.3
signal KILL

# Another Otto may still rely on a stand-in, and then it holds a lock.
set -f
IFS=$tab
for directory in $directories; do
    (flock -n 3 && rmdir "$directory") 3<"$directory"
done
