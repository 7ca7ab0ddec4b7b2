# What the bootloaders' tools share. A stand-in keeps its variables in one file of
# assignments, where a change is one write at the end.
set -eu
board=${0%/bin/*}
. "$board/bootenv"

# put NAME=VALUE...
put() {
	lines=
	for pair; do
		lines="$lines${pair%%=*}='${pair#*=}'
"
	done
	printf %s "$lines" >>"$board/bootenv"
}

show() { eval "echo \"\$$1\""; }

reading() {
	if [ -e "$board/reads-fail" ]; then
		echo "${0##*/}" >>"$board/failed-reads"
		echo "${0##*/}: Input/output error" >&2
		exit 1
	fi
}

# These two run a command that makes such a change, with the board's gates around it.
disabling() {
	"$board/bin/gate" before-first-image
	"$@"
}

activating() {
	"$board/bin/gate" before-activation
	"$@"
	"$board/bin/gate" after-activation
}
