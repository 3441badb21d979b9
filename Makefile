# make            builds build/pitviper
# make unit       builds and runs the unit tests, under ASan and UBSan
# make tools      builds the programs that the end-to-end tests drive
# make bench      measures what recording, tracing and reading cost; needs root and scripts/test's interpreters
# make fuzz       runs the fuzz targets: see tests/fuzz/fuzz.mk
# make install    installs pitviper under PREFIX, and its module for PYTHON or in MODULE_DIR
# make uninstall  removes that, given the same variables
# make deb        builds build/pitviper_VERSION_ARCHITECTURE.deb
# make static     builds build/pitviper-static, one file that needs no library
# make wheel      builds build/pitviper-VERSION-*.whl, which holds that file and the module
# ARCH=arm64 or ARCH=x86_64 builds the last two for that architecture. Another's goes in build/ARCH.
# V=1 shows the commands.

HOST_ARCH := $(patsubst aarch64,arm64,$(shell uname -m))
ARCH := $(HOST_ARCH)
ifeq ($(filter $(ARCH),x86_64 arm64),)
$(error pitviper builds for x86_64 and arm64, and not for $(ARCH))
endif
IS_CROSS := $(filter-out $(HOST_ARCH),$(ARCH))
TRIPLET := $(patsubst arm64,aarch64,$(ARCH))-linux-gnu
BUILD := build$(if $(IS_CROSS),/$(ARCH))
STATIC_ROOT := .deps/static-$(ARCH)
STATIC_STAMP := $(STATIC_ROOT)/is-built
PREFIX ?= /usr/local
PYTHON ?= python3
MODULE_DIR ?= $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
CLANG ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
LIBRARIES := libbpf libelf zlib libprotobuf-c json-c libxxhash libutf8proc libpcre2-8 ncursesw libcurl \
	libmicrohttpd libdw liblzma
STATIC_LIBRARIES := bpf dw elf protobuf-c json-c xxhash utf8proc pcre2-8 ncursesw tinfo curl ssl crypto \
	microhttpd iberty unistring lzma bz2 z m
VERSION := $(shell sed -n 's/.*define PITVIPER_VERSION "\(.*\)"/\1/p' userspace/*/*.h)

Q := $(if $(V),,@)
step = @$(if $(V)$(findstring s,$(firstword -$(MAKEFLAGS))),,printf '  %-8s %s\n' '$(1)' '$@';) mkdir -p $(@D)

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wno-unused-parameter \
	-Wno-missing-field-initializers -Wno-format-nonliteral -Werror
ifdef IS_CROSS
CC := $(TRIPLET)-gcc
AR := $(TRIPLET)-ar
LIBRARY_INCLUDES := -isystem $(STATIC_ROOT)/usr/include -isystem $(STATIC_ROOT)/usr/include/$(TRIPLET)
KERNEL_INCLUDE_DIR := /usr/$(TRIPLET)/include
else
LIBRARY_INCLUDES := $(shell pkg-config --cflags $(LIBRARIES))
KERNEL_INCLUDE_DIR := /usr/include/$(TRIPLET)
endif
INCLUDES := -Iuserspace -Ibpf -isystem $(BUILD)/generated
CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
PROJECT_CFLAGS := -std=gnu11 -D_GNU_SOURCE -pthread $(WARNINGS) -Wmissing-prototypes $(INCLUDES) \
	-DHOOK_LIBRARY_PATH=\"$(BUILD)/hook/hook.so\" \
	-DVIEWER_PAGE_PATH=\"$(BUILD)/generated/viewer.html\" \
	$(LIBRARY_INCLUDES)
LDLIBS := -pthread -lm -liberty -lunistring $(shell pkg-config --libs $(LIBRARIES))
SANITIZE := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
# v3 has the atomics that return a value.
BPF_CFLAGS := -target bpf -mcpu=v3 -std=gnu11 -O2 -g -D__TARGET_ARCH_$(ARCH:_64=) -D__VMLINUX_H__ \
	$(WARNINGS) -I. -Ibpf -idirafter $(KERNEL_INCLUDE_DIR)

# With no libc of its own and no symbol versions, the hook loads under any that runs Python.
HOOK_CFLAGS_x86_64 := -mtls-dialect=gnu2
HOOK_CFLAGS_arm64 := -mno-outline-atomics
HOOK_CFLAGS := -O2 -fPIC -fvisibility=hidden -fno-plt -fno-strict-aliasing $(HOOK_CFLAGS_$(ARCH)) \
	-fno-stack-protector -U_FORTIFY_SOURCE -flto
HOOK_SOURCES := $(wildcard userspace/hook/*.c)
HOOK_LIBRARY := $(BUILD)/hook/hook.so
SOURCES := $(filter-out $(HOOK_SOURCES),$(wildcard userspace/*/*.c))
MESSAGES := capture otlp pprof push
LIBRARY_SOURCES := $(filter-out userspace/cli/main.c,$(SOURCES)) $(MESSAGES:%=$(BUILD)/generated/%.pb-c.c)
LAYOUT_DIR := userspace/cpython/layouts/$(ARCH)
LAYOUTS := $(sort $(wildcard $(LAYOUT_DIR)/*.inc))
BPF_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard bpf/*.bpf.c))
SKELETONS := pitviper inspector signals
GENERATED := $(addprefix $(BUILD)/generated/,$(SKELETONS:=.skel.h) $(MESSAGES:=.pb-c.h) layouts.inc) \
	$(if $(IS_CROSS),$(STATIC_STAMP))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))
UNIT_HELPERS := $(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c))
SCRIPTED_HOST := $(wildcard tests/unit/host/*.c)
TOOLS := $(patsubst tests/tools/%.c,$(BUILD)/tools/%,$(wildcard tests/tools/*.c))
STATIC_SOURCES := $(wildcard userspace/cli/static/*.c)
MAN_PAGE := $(BUILD)/package/pitviper.1
COMPLETION := $(BUILD)/package/pitviper.bash
DEB := $(BUILD)/pitviper_$(VERSION)_$(ARCH:x86_64=amd64).deb
DOCS := $(wildcard docs/*.*)
PYTHON_MODULE := userspace/hook/python/module/pitviper.py
PYTHON_MAIN := userspace/python/__main__.py
SYSTEMD_UNIT := scripts/deploy/pitviper.service

.PHONY: all install uninstall deb static wheel wheel-parts unit tools bench generated objects print-flags print-bpf-flags clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/pitviper $(MAN_PAGE) $(COMPLETION)
deb: $(DEB)
static: $(BUILD)/pitviper-static
tools: $(TOOLS) $(BUILD)/tools/pitviper-sanitized
generated: $(GENERATED)
objects: $(HOOK_LIBRARY) $(patsubst %.c,$(BUILD)/release/%.o,$(SOURCES) $(STATIC_SOURCES))

# The build backend comes back here for wheel-parts, as it does under pip install.
wheel: wheel-parts
	$(Q)PITVIPER_ARCH=$(ARCH) python3 -m pip wheel --quiet --no-deps --wheel-dir build .

wheel-parts: $(BUILD)/pitviper-static $(BUILD)/package/THIRD-PARTY-NOTICES

unit: $(UNIT_TESTS:=.run)

$(BUILD)/unit/%.run: $(BUILD)/unit/%
	$(Q)output=$$($< 2>&1); status=$$?; echo "$$output"; exit $$status

# The image's build has no tests.
-include tests/bench/bench.mk
-include tests/fuzz/fuzz.mk

to_prefix = $(DESTDIR)$(PREFIX)
to_docs = $(to_prefix)/share/doc/pitviper
to_module = $(DESTDIR)$(MODULE_DIR)/pitviper
check_module_dir = @test -n '$(MODULE_DIR)' || { echo "can't run $(PYTHON): set PYTHON or MODULE_DIR" >&2; exit 1; }

# The module is a package, since only that can carry the marker which makes type checkers read it.
install: all
	$(check_module_dir)
	install -D -m 755 $(BUILD)/pitviper '$(to_prefix)/bin/pitviper'
	install -D -m 644 $(MAN_PAGE) '$(to_prefix)/share/man/man1/pitviper.1'
	install -D -m 644 $(COMPLETION) '$(to_prefix)/share/bash-completion/completions/pitviper'
	install -D -m 644 -t '$(to_docs)' README.md CHANGELOG.md
	install -D -m 644 -t '$(to_docs)/docs' $(DOCS)
	install -D -m 644 $(SYSTEMD_UNIT) '$(to_prefix)/lib/systemd/system/pitviper.service'
	sed -i 's|=/usr/local/bin/|=$(PREFIX)/bin/|' '$(to_prefix)/lib/systemd/system/pitviper.service'
	install -D -m 644 $(PYTHON_MODULE) '$(to_module)/__init__.py'
	install -m 644 -t '$(to_module)' $(PYTHON_MAIN) userspace/python/py.typed

# The module's folder must go too: Python would import even an empty one.
uninstall:
	$(check_module_dir)
	rm -f '$(to_prefix)/bin/pitviper' '$(to_prefix)/share/man/man1/pitviper.1' \
		'$(to_prefix)/share/bash-completion/completions/pitviper' \
		'$(to_prefix)/lib/systemd/system/pitviper.service' \
		'$(to_module)/__init__.py' '$(to_module)/__main__.py' '$(to_module)/py.typed'
	rm -rf '$(to_docs)' '$(to_module)/__pycache__'
	test ! -d '$(to_module)' || rmdir '$(to_module)'

print-flags:
	@echo $(PROJECT_CFLAGS)

print-bpf-flags:
	@echo $(BPF_CFLAGS)

clean:
	$(Q)rm -rf $(BUILD)

$(BUILD)/bpf/%.o: bpf/%.c Makefile
	$(call step,BPF)
	$(Q)$(CLANG) $(BPF_CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/bpf/pitviper_bpf.o: $(BPF_OBJECTS)
$(BUILD)/bpf/inspector_bpf.o: $(BUILD)/bpf/inspect/inspector.bpf.o
$(BUILD)/bpf/signals_bpf.o: $(BUILD)/bpf/signals/watch.bpf.o
$(SKELETONS:%=$(BUILD)/bpf/%_bpf.o):
	$(call step,BPFLINK)
	$(Q)$(BPFTOOL) gen object $@ $^

$(BUILD)/generated/%.skel.h: $(BUILD)/bpf/%_bpf.o
	$(call step,SKELETON)
	$(Q)(echo '/* NOLINTBEGIN */' && $(BPFTOOL) gen skeleton $< && echo '/* NOLINTEND */') > $@

vpath %.proto userspace/profile userspace/formats userspace/agent
$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: %.proto
	$(call step,PROTOC)
	$(Q)protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/generated/layouts.inc: $(LAYOUTS) $(LAYOUT_DIR)
	$(call step,LAYOUTS)
	$(Q)cat $(LAYOUTS) > $@

# -MD, not -MMD: the generated headers count as system headers, to keep their warnings out.
$(BUILD)/release/%.o: %.c Makefile | $(GENERATED)
	$(call step,CC)
	$(Q)$(CC) $(PROJECT_CFLAGS) $(CFLAGS) -MD -MP -c $< -o $@

$(BUILD)/sanitized/%.o: %.c Makefile | $(GENERATED)
	$(call step,CC)
	$(Q)$(CC) $(PROJECT_CFLAGS) $(SANITIZE) -MD -MP -c $< -o $@

$(BUILD)/hook/%.o: %.c Makefile | $(GENERATED)
	$(call step,CC)
	$(Q)$(CC) $(PROJECT_CFLAGS) $(HOOK_CFLAGS) -MD -MP -c $< -o $@

$(HOOK_LIBRARY): $(patsubst %.c,$(BUILD)/hook/%.o,$(HOOK_SOURCES) userspace/cpython/layout.c)
	$(call step,LINK)
	$(Q)$(CC) $(HOOK_CFLAGS) -flto-partition=one -shared -nostdlib -Wl,-z,nodelete,-z,now,-z,relro $^ -o $@

# The assembler embeds these, which the compiler's list of dependencies doesn't show.
$(BUILD)/release/userspace/target/hook_folder.o $(BUILD)/sanitized/userspace/target/hook_folder.o: \
	$(HOOK_LIBRARY) $(wildcard userspace/hook/python/*.py userspace/hook/python/*/*.py)

$(BUILD)/release/userspace/formats/html.o $(BUILD)/sanitized/userspace/formats/html.o: \
	$(BUILD)/generated/viewer.html

$(BUILD)/generated/viewer.html: scripts/inline-viewer userspace/viewer $(wildcard userspace/viewer/*)
	$(call step,INLINE)
	$(Q)$< > $@

$(BUILD)/%/libpitviper.a: $(addprefix $(BUILD)/%/,$(LIBRARY_SOURCES:.c=.o))
	$(call step,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/pitviper: $(BUILD)/release/userspace/cli/main.o $(BUILD)/release/libpitviper.a
	$(call step,LINK)
	$(Q)$(CC) $(LDFLAGS) $^ $(LDLIBS) -o $@

$(STATIC_STAMP): | scripts/package/static-libraries
	$(call step,LIBS)
	$(Q)scripts/package/static-libraries $(ARCH) $(STATIC_ROOT) && touch $@

# The objects before the archive stand in for members of it, and of libc. The linker warns of each
# function of glibc's that could load a library of the host's. Those that it names here are safe:
# cli/static/hosts.c confines the first two, and OpenSSL reads no configuration that names a library.
$(BUILD)/pitviper-static: $(patsubst %.c,$(BUILD)/release/%.o,userspace/cli/main.c $(STATIC_SOURCES)) \
		$(BUILD)/release/libpitviper.a | $(STATIC_STAMP)
	$(call step,LINK)
	$(Q)LC_ALL=C $(CC) $(LDFLAGS) -static-pie -s -pthread -Wl,--wrap=getaddrinfo $^ \
		-L$(STATIC_ROOT)/usr/lib -L$(STATIC_ROOT)/usr/lib/$(TRIPLET) $(STATIC_LIBRARIES:%=-l%) \
		-o $@ 2>$@.log || { cat $@.log >&2; exit 1; }
	$(Q)! grep -vE "in function|Using '(getaddrinfo|gethostbyname|dlopen)'" $@.log >&2

$(BUILD)/package/THIRD-PARTY-NOTICES: scripts/package/notices.py Makefile
	$(call step,NOTICES)
	$(Q)python3 -B $< --with-licences $(STATIC_LIBRARIES) gcc > $@

$(MAN_PAGE): $(addprefix scripts/package/,man_page.py pitviper.1.in help_text.py) $(BUILD)/pitviper
	$(call step,MAN)
	$(Q)python3 -B $< $(BUILD)/pitviper < $(filter %.in,$^) > $@

$(COMPLETION): $(addprefix scripts/package/,completion.py completion.bash.in help_text.py) $(BUILD)/pitviper
	$(call step,BASH)
	$(Q)python3 -B $< $(BUILD)/pitviper < $(filter %.in,$^) > $@

$(DEB): $(BUILD)/pitviper $(MAN_PAGE) $(COMPLETION) README.md CHANGELOG.md $(DOCS) $(PYTHON_MODULE) $(PYTHON_MAIN) \
		$(SYSTEMD_UNIT) scripts/package/notices.py $(wildcard scripts/package/deb/*)
	$(call step,DEB)
	$(Q)rm -rf $(BUILD)/package/root
	$(Q)$(MAKE) -s install DESTDIR=$(BUILD)/package/root PREFIX=/usr MODULE_DIR=/usr/lib/python3/dist-packages
	$(Q)scripts/package/deb/build $(BUILD)/package/root $(VERSION) $@

$(BUILD)/tools/pitviper-sanitized: $(BUILD)/sanitized/userspace/cli/main.o $(BUILD)/sanitized/libpitviper.a
	$(call step,LINK)
	$(Q)$(CC) $(SANITIZE) $^ $(LDLIBS) -o $@

$(BUILD)/tools/compare_usdt_notes $(BUILD)/tools/name_with_bcc: LDLIBS += -lbcc

$(BUILD)/tools/%: $(BUILD)/sanitized/tests/tools/%.o $(BUILD)/sanitized/libpitviper.a
	$(call step,LINK)
	$(Q)$(CC) $(SANITIZE) $^ $(LDLIBS) -o $@

$(BUILD)/unit/%: $(BUILD)/sanitized/tests/unit/%.o $(UNIT_HELPERS:%.c=$(BUILD)/sanitized/%.o) \
		$(BUILD)/sanitized/libpitviper.a
	$(call step,LINK)
	$(Q)$(CC) $(SANITIZE) $^ $(LDLIBS) -lcmocka -o $@

# Each __wrap_ function of the scripted host takes the place of the one that it is named after.
$(BUILD)/unit/test_recorder: $(patsubst %.c,$(BUILD)/sanitized/%.o,tests/unit/test_recorder.c \
		tests/unit/fake_interpreter.c $(SCRIPTED_HOST)) $(BUILD)/sanitized/libpitviper.a
	$(call step,LINK)
	$(Q)$(CC) $(SANITIZE) $^ $(LDLIBS) -lcmocka -o $@ \
		$$(grep -oh '__wrap_\w\+' $(SCRIPTED_HOST) | sed 's/__wrap_/-Wl,--wrap=/')

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
