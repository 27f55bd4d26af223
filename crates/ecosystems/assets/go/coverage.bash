# shellcheck disable=SC2154
# Has go compile a copy with counters in the place of each watched file, and reports the counts.
#
# `go test -cover` would link other packages into a test binary, add to what a child prints, and lose all at a panic.
# The counters here are a mapped file that every process shares.

# What a build depends on lies beside the scratch folders, so that later runs find it in the cache.
shared=${scratch%/*}/go-coverage
instrumented=() profile=''

# Prints $1 as a string for Go or JSON.
quoted() {
    local text=${1//\\/\\\\}
    printf '"%s"' "${text//\"/\\\"}"
}

# Makes the copy of the watched file $2, whose number is $1, and its blank counters.
instrument() {
    local name=provostCover$1 copy=$shared/$1.go blocks
    "$program" tool cover -mode=atomic -var="$name" "$2" >"$copy.new" 2>/dev/null || return
    blocks=$(grep -cE '^\s+[0-9]+, [0-9]+, 0x[0-9a-f]+, // \[[0-9]+\]$' "$copy.new")
    head -c $((4 * blocks + 4)) /dev/zero >"$shared/$1.hits"
    # A byte order mark is allowed only at the very start, where the copy has another line.
    sed -E -e $'1,2s/^\xef\xbb\xbf//' -e "s/[A-Za-z_]*\.?AddUint32\(&$name\.Count\[([0-9]+)\], 1\)/${name}Hits[\1] = 1/g" \
        -e '0,/; import _cover_atomic_ "sync\/atomic"/s//&; import provostSyscall "syscall"; import provostUnsafe "unsafe"/' \
        "$copy.new" >"$copy"
    cat >>"$copy" <<GO

var ${name}Hits = &$name.Count

func init() {
	file, err := provostSyscall.Open($(quoted "$shared/$1.hits"), provostSyscall.O_RDWR, 0)
	if err != nil {
		return
	}
	defer provostSyscall.Close(file)
	mapped, err := provostSyscall.Mmap(file, 0, 4*$blocks+4, provostSyscall.PROT_READ|provostSyscall.PROT_WRITE, provostSyscall.MAP_SHARED)
	if err != nil {
		return
	}
	${name}Hits = (*[$blocks]uint32)(provostUnsafe.Pointer(&mapped[0]))
	for block, hit := range &$name.Count {
		if hit != 0 {
			${name}Hits[block] = 1
		}
	}
}
GO
    grep -q provostUnsafe\ \" "$copy"
}

start_coverage() {
    local fields number replaced=() flags builds='"go", *"(build|run|install)"|[" ]go (build|install) '
    [[ -f $scratch/focus/go.watched ]] || return 0
    mapfile -d '' fields <"$scratch/focus/go.watched"
    watched=()
    for ((number = 1; number < ${#fields[@]}; number += 2)); do watched+=("${fields[number]}"); done
    flags=$("$program" env GOFLAGS)
    # Go's own counters take no notice of an overlay. If the command keeps a profile, that is read.
    for number in "${!kept[@]}"; do
        if [[ ${kept[number]} =~ ^--?coverprofile(=(.*))?$ ]]; then profile=${BASH_REMATCH[2]:-${kept[number + 1]}}; fi
    done
    if [[ -n $profile || " $flags" =~ \ --?(cover|overlay) || " ${kept[*]}" =~ \ --?overlay ]] || ! mkdir -p "$shared" ||
        [[ ! $("$program" env GOVERSION) =~ go1\.(1[6-9]|[2-9][0-9]) ]]; then
        echo unseen >>"$scratch/coverage/go"
        return
    fi
    without '--?cover(=.*)?' '--?cover(mode|pkg)' "${kept[@]}"
    for number in "${!watched[@]}"; do
        if instrument "$number" "${watched[number]}"; then
            replaced+=("$(quoted "${watched[number]}"):$(quoted "$shared/$number.go")")
            instrumented+=("$number")
        fi
    done
    (IFS=, && printf '{"Replace":{%s}}' "${replaced[*]}") >"$shared/overlay.json"
    kept=("-overlay=$shared/overlay.json" "${kept[@]}")
    # Only if tests seem to build a program do they inherit the overlay, which `go list` would also show them.
    if [[ $shared != *[[:space:]]* ]] && grep -rqE --include='*_test.go' --exclude-dir=vendor "$builds" .; then
        export GOFLAGS="${flags:+$flags }-overlay=$shared/overlay.json"
    fi
}

report_coverage() {
    local number package
    [[ -f $scratch/focus/go.watched ]] || return 0
    for number in "${instrumented[@]}"; do
        echo "file $number"
        grep -E '^\s+[0-9]+, [0-9]+, 0x[0-9a-f]+, // \[[0-9]+\]$' "$shared/$number.go"
        echo "hits $(od -An -v -tu4 "$shared/$number.hits" | tr -s ' \n' ' ')"
    done >>"$scratch/coverage/go"
    [[ -f $profile ]] || return 0
    for number in "${!watched[@]}"; do
        package=$("$program" list -e -find "${watched[number]%/*}" 2>/dev/null)
        echo "file $number"
        grep -F "$package/${watched[number]##*/}:" "$profile" | sed 's/.*:/block /' | sort -u
    done >>"$scratch/coverage/go"
}
