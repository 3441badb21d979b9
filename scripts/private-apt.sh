#!/usr/bin/env bash
# Each function goes into a new $folder, and sets $private to options that give apt lists of its own
# there. So it needs no root, changes nothing on the machine, and the system's lists may be stale.

# With lines for a sources.list as arguments, it knows only those, and no installed package.
enter_folder_with_lists() {
	folder=$(mktemp -d)
	trap 'rm -rf "$folder"' EXIT
	cd "$folder" || exit
	mkdir -p lists/partial cache
	private+=(-o "Dir::State::lists=$folder/lists" -o "Dir::Cache=$folder/cache" -o "APT::Sandbox::User=$(id -un)")
	if (($#)); then
		printf '%s\n' "$@" >sources.list
		private+=(-o "Dir::Etc::sourcelist=$folder/sources.list" -o Dir::Etc::sourceparts=- -o Dir::State::status=/dev/null)
	fi
	apt-get "${private[@]}" -qq update 2>/dev/null || true
}

# enter_private_apt [SUITE [sources]]
enter_private_apt() {
	local mirror
	private=()
	if (($# == 0)); then
		enter_folder_with_lists
		return
	fi
	# shellcheck disable=SC2016 # apt expands it
	mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m1 '/debian/$')
	enter_folder_with_lists "deb${2:+-src} [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main"
}

# enter_private_apt_for DEBIAN_ARCHITECTURE: the machine's own release, with its sources.
enter_private_apt_for() {
	local suites
	# shellcheck disable=SC2016 # apt expands it
	mapfile -t suites < <(apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE) $(COMPONENT)' |
		grep -E '/(debian|debian-security|ubuntu|ubuntu-ports)/ ' | sort -u)
	private=(-o "APT::Architecture=$1" -o "APT::Architectures=$1")
	enter_folder_with_lists "${suites[@]/#/deb }" "${suites[@]/#/deb-src }"
}
