#!/bin/sh
# fetch-debian.sh SUITE FOLDER PROGRAM PACKAGE...
# Unpacks packages of any Debian suite as FOLDER, with all that they need. Nothing is installed.
# Their programs are made to name that folder's loader and libraries. So they start with a plain exec, and are mapped
# as installed ones are. FOLDER/PROGRAM.env has the variables with which an interpreter finds its language's library.
set -eu

suite=$1 folder=$2 program=$3
shift 3
SUITE=$suite "$(dirname "$0")/../guest/sysroot.sh" "$(uname -m)" "$folder.new" patchelf "$@"
root=$(realpath "$folder.new")/root
folder=$(realpath -m "$folder")
libraries=usr/lib/$(uname -m)-linux-gnu
loader=$(cd "$root" && echo "$libraries"/ld-linux*)

patchelf() {
	"$root/$loader" --library-path "$root/$libraries" "$root/patchelf" "$@"
}

mv "$root/usr/bin/patchelf" "$root/"
find "$root"/usr/*bin -type f | while read -r file; do
	patchelf --print-interpreter "$file" >/dev/null 2>&1 || continue
	# An RPATH, unlike a RUNPATH, also serves the libraries' own needs.
	patchelf --set-interpreter "$folder/$loader" --force-rpath --set-rpath "$folder/$libraries:$folder/usr/lib" "$file"
done

# Debian's libnode aborts unless it can read some files at fixed paths. They serve fetch(), the REPL and ES modules'
# imports of CommonJS. Each path becomes one of /dev/null that is just as long.
find "$root/$libraries" -type f -name 'libnode.so.*' -exec perl -0777 -pi -e \
	's{/usr/share/nodejs/[\w/.-]+(?=\0)}{"/" x (length($&) - 8) . "dev/null"}ge' {} +

# Debian's PHP applications load their libraries from fixed folders.
find "$root/usr/share" -type f -name '*.php' -exec sed -i "s|'/usr/share/php|'$folder/usr/share/php|" {} +

# search_path NAME FOLDER...
search_path() {
	name=$1 path=
	shift
	for each; do
		[ ! -d "$each" ] || path=$path:$folder/$each
	done
	[ -z "$path" ] || echo "$name=${path#:}"
}

(
	cd "$root"
	search_path PERL5LIB "$libraries"/perl-base "$libraries"/perl/* usr/share/perl/* "$libraries"/perl5/* usr/share/perl5
	search_path PHP_EXTENSIONS usr/lib/php/[0-9]*[0-9][0-9]
	search_path RUBYLIB usr/lib/ruby/vendor_ruby usr/lib/ruby/[0-9]* "$libraries"/ruby/[0-9]*
) >"$root/$program.env"

rm -rf "$folder"
mv "$root" "$folder"
rmdir "${root%/root}"
