# shellcheck shell=sh
# apt on a state of its own, in ./apt, so that nothing is installed and root is not needed.

own_suite() {
	sed -n 's/^VERSION_CODENAME=//p' /etc/os-release
}

# Where this machine gets the suite of its own release that ends in $1.
mirror() {
	# shellcheck disable=SC2016
	apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' 'Component: main' |
		awk -v own="$(own_suite)$1" -v stable="stable$1" '$1 == own || $1 == stable { print $2; exit }'
}

source_line() {
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $1 $2 main"
}

# enter_apt SUITE ARCH
# Goes into a new state, for `apt-get -c config`. Without a Debian suite it has this machine's own sources.
enter_apt() {
	architecture=$(echo "$2" | sed s/x86_64/amd64/)
	rm -rf apt
	mkdir -p apt/lists/partial apt/cache/archives/partial
	cd apt || exit
	: >status
	cat >config <<-EOF
		Dir::State::Lists "$PWD/lists";
		Dir::State::status "$PWD/status";
		Dir::Cache "$PWD/cache";
		Dir::Cache::Archives "$PWD/cache/archives";
		Debug::NoLocking "true";
		Acquire::Languages "none";
		Acquire::Retries "3";
		APT::Sandbox::User "$(id -un)";
		APT::Architecture "$architecture";
		#clear APT::Architectures;
		APT::Architectures { "$architecture"; };
		#clear APT::Update::Post-Invoke;
		#clear APT::Update::Post-Invoke-Success;
	EOF
	if [ -n "$1" ]; then
		source_line "${DEBIAN_MIRROR:-$(mirror '')}" "${1%-*}" >sources.list
		case $1 in
		*-security) source_line "$(mirror -security)" "$1" >>sources.list ;;
		*-backports) source_line "${DEBIAN_MIRROR:-$(mirror '')}" "$1" >>sources.list ;;
		esac
		echo "Dir::Etc::SourceList \"$PWD/sources.list\"; Dir::Etc::SourceParts \"-\";" >>config
	fi
	apt-get -c config -qq update
}

leave_apt() {
	cd .. && rm -rf apt
}
