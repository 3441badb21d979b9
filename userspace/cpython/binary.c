#include "cpython/binary.h"

#include "arch.h"
#include "cpython/plumbing.h"
#include "symbols/libc_kind.h"
#include "symbols/usdt_notes.h"
#include "util/alloc.h"

#include <ctype.h>
#include <elf.h>
#include <stdio.h>
#include <sys/stat.h>

#define DEBUG_OFFSETS_FIRST_MINOR 13
#define DEBUG_FREE_THREADED_OFF 16
#define FINAL_RELEASE_LEVEL 0xf

struct py_version {
	unsigned major;
	unsigned minor;
	int micro; /* -1 if it isn't known */
	unsigned level;
	unsigned serial;
	bool free_threaded;
};

#define CACHED_FILES_MAX 4096

struct cached_binary {
	struct {
		uint64_t device;
		uint64_t inode;
		uint64_t size;
		uint64_t changed_ns;
	} key;
	bool examined;
	struct py_binary binary;
};

#define refuse(binary, ...)                                                                        \
	((binary)->verdict = PY_REFUSED,                                                           \
	 (void)snprintf((binary)->refusal, sizeof((binary)->refusal), __VA_ARGS__))

/* The patch release of an interpreter with no Py_Version is only in a string. */
static int find_micro(struct elf_image *image, const struct py_version *version)
{
	size_t size = 0;
	const char *data = elf_section_data(image, ".rodata", &size);
	char prefix[16];
	int prefix_sz = snprintf(prefix, sizeof(prefix), "%u.%u.", version->major, version->minor);

	for (const char *at = data; at && (at = memmem(at, data + size - at, prefix, prefix_sz));) {
		bool starts_string = at > data && !at[-1];
		const char *digits = at += prefix_sz;
		int micro = 0;

		while (at < data + size && at < digits + 3 && isdigit((unsigned char)*at))
			micro = 10 * micro + *at++ - '0';
		if (starts_string && at > digits && at < data + size && (!*at || *at == '+'))
			return micro;
	}
	return -1;
}

/* Before 3.11, each release is known by a function that it was the first to export. */
static struct py_version version_from_exports(struct elf_image *image)
{
	static const struct {
		const char *symbol;
		unsigned major, minor;
	} firsts[] = {
		{ "PyIter_Send", 3, 10 },     { "PyCMethod_New", 3, 9 },
		{ "PyConfig_Read", 3, 8 },    { "PyContext_New", 3, 7 },
		{ "PyOS_FSPath", 3, 6 },      { "PyModuleDef_Init", 3, 5 },
		{ "PyModule_Create2", 3, 0 }, { "PyCapsule_New", 2, 7 },
	};
	struct py_version version = { .major = 2, .micro = -1, .level = FINAL_RELEASE_LEVEL };

	for (size_t i = 0; i < ARRAY_LEN(firsts); i++) {
		if (elf_has_symbol(image, firsts[i].symbol)) {
			version.major = firsts[i].major;
			version.minor = firsts[i].minor;
			version.micro = find_micro(image, &version);
			break;
		}
	}
	return version;
}

static struct py_version read_version(struct elf_image *image, uint64_t runtime_addr)
{
	uint64_t addr, free_threaded = 0;
	uint32_t hex;

	if (!elf_find_symbol(image, "Py_Version", &addr) ||
	    !elf_read(image, &hex, sizeof(hex), addr))
		return version_from_exports(image);

	struct py_version version = { hex >> 24,      hex >> 16 & 0xff, (int)(hex >> 8 & 0xff),
				      hex >> 4 & 0xf, hex & 0xf,	false };

	if (version.minor >= DEBUG_OFFSETS_FIRST_MINOR &&
	    elf_read(image, &free_threaded, sizeof(free_threaded),
		     runtime_addr + DEBUG_FREE_THREADED_OFF))
		version.free_threaded = free_threaded;
	return version;
}

static void spell_version(const struct py_version *version, struct py_binary *out)
{
	char micro[16] = "", level[16] = "";

	if (version->micro >= 0)
		snprintf(micro, sizeof(micro), ".%d", version->micro);
	if (version->level != FINAL_RELEASE_LEVEL)
		snprintf(level, sizeof(level), "%s%u",
			 version->level == 0xa	 ? "a"
			 : version->level == 0xb ? "b"
						 : "rc",
			 version->serial);
	snprintf(out->version, sizeof(out->version), "%u.%u%.4s%.4s%s", version->major & 0xff,
		 version->minor & 0xff, micro, level, version->free_threaded ? "t" : "");
}

static const char *machine_name(const struct elf_image *image)
{
	switch (image->machine) {
	case EM_386:
		return "32-bit x86";
	case EM_X86_64:
		return image->is_64_bit ? "x86-64" : "x32";
	case EM_AARCH64:
		return "arm64";
	case EM_ARM:
		return "32-bit Arm";
	case EM_RISCV:
		return "RISC-V";
	case EM_PPC64:
		return "POWER";
	case EM_S390:
		return "s390";
	default:
		return "another architecture";
	}
}

static const char *other_implementation(struct elf_image *image)
{
	static const char *const marks[][2] = {
		{ "pypy_main_startup", "PyPy" },
		{ "rpython_startup_code", "PyPy" },
		{ "mp_obj_get_type", "MicroPython" },
		{ "graalpy_finalizing", "GraalPy" },
	};

	for (size_t i = 0; i < ARRAY_LEN(marks); i++) {
		if (elf_has_symbol(image, marks[i][0]))
			return marks[i][1];
	}
	return NULL;
}

static bool has_value(struct elf_image *image, uint64_t addr, uint64_t expected)
{
	uint64_t value;

	return elf_read(image, &value, sizeof(value), addr) && value == expected;
}

/* Returns what the interpreter says of itself that the layout contradicts, or NULL. */
static const char *find_mismatch(struct elf_image *image, const struct py_binary *binary)
{
	const struct py_release_layout *layout = binary->layout;

	if (!has_value(image,
		       image->start_addr + binary->code_type_off + layout->objects.type_basic_sz,
		       layout->objects.code_basic_sz))
		return "the size of a code object";
	for (const struct py_layout_check *check = layout->checks; check->member; check++) {
		if (!has_value(image, image->start_addr + binary->runtime_off + check->member_off,
			       check->value))
			return check->member;
	}
	return NULL;
}

static bool has_probes(struct elf_image *image, const char *first, const char *second)
{
	return usdt_find(image, "python", first, NULL) && usdt_find(image, "python", second, NULL);
}

static void choose_layout(struct elf_image *image, struct py_binary *out)
{
	struct py_version version = read_version(image, image->start_addr + out->runtime_off);
	char with_gil[32], without_gil[32];
	const char *mismatch;

	spell_version(&version, out);
	if (version.major == 3 && version.level >= 0xc)
		out->layout = py_layout_find(version.minor, version.micro < 0 ? 0 : version.micro,
					     version.free_threaded);
	py_layout_describe_range(false, with_gil, sizeof(with_gil));
	py_layout_describe_range(true, without_gil, sizeof(without_gil));
	out->uses_musl = elf_uses_musl(image);
	if (out->uses_musl && !ARCH_READS_MUSL)
		refuse(out,
		       "CPython %s on musl, and on " ARCH_NAME
		       " pitviper reads only those on glibc.",
		       out->version);
	else if (!out->layout)
		refuse(out,
		       "CPython %s, which pitviper can't read. It reads the releases %s and %s.",
		       out->version, with_gil, without_gil);
	else if (!out->runtime_off || !out->code_type_off)
		refuse(out,
		       "CPython %s without the symbols _PyRuntime and PyCode_Type. Link it with "
		       "-rdynamic, or don't strip it.",
		       out->version);
	else if ((mismatch = find_mismatch(image, out)))
		refuse(out,
		       "a build of CPython %s with a layout that pitviper doesn't know (it differs "
		       "in %s). Upgrade pitviper, or add the layout with "
		       "scripts/generate_layout.py.",
		       out->version, mismatch);
	else
		out->verdict = PY_SUPPORTED;
}

static uint64_t symbol_off(struct elf_image *image, const char *name)
{
	uint64_t addr;

	return elf_find_symbol(image, name, &addr) ? addr - image->start_addr : 0;
}

static struct file_part section_part(struct elf_image *image, const char *name)
{
	uint64_t addr = 0, size = elf_locate_section(image, name, &addr);

	return (struct file_part){ addr - image->start_addr, size };
}

void py_binary_identify(struct elf_image *image, struct py_binary *out)
{
	*out = (struct py_binary){ .verdict = PY_ABSENT_HERE };
	if (!image)
		return;

	const char *other = other_implementation(image);
	size_t section_sz;

	out->size = image->end_addr - image->start_addr;
	out->runtime_off = symbol_off(image, "_PyRuntime");
	out->eval_off = symbol_off(image, PY_EVAL_SYMBOL);
	out->code_type_off = symbol_off(image, "PyCode_Type");
	out->offset_tables[0] = section_part(image, ".got");
	out->offset_tables[1] = section_part(image, ".got.plt");
	if (other)
		refuse(out, "%s, and pitviper reads only CPython.", other);
	else if (!elf_has_symbol(image, "PyEval_EvalCode")) {
		if (!out->runtime_off && elf_section_data(image, ".PyRuntime", &section_sz))
			refuse(out, "a CPython that exports no symbols and has been stripped. Link "
				    "it with -rdynamic, or don't strip it.");
	} else if (image->machine != ARCH_ELF_MACHINE || !image->is_64_bit)
		refuse(out, "a CPython built for %s, and this pitviper reads only " ARCH_NAME ".",
		       machine_name(image));
	else
		choose_layout(image, out);
	if (out->verdict != PY_SUPPORTED)
		return;
	out->has_gc_probes = has_probes(image, "gc__start", "gc__done");
	out->has_function_probes = has_probes(image, "function__entry", "function__return");
	out->far_fields_known = out->layout->objects.debug_interp_sz != PY_ABSENT &&
				has_value(image,
					  image->start_addr + out->runtime_off +
						  out->layout->objects.debug_interp_sz,
					  out->layout->objects.interp_sz);
}

void py_binary_cache_init(struct py_binary_cache *cache)
{
	cache->files = TABLE_OF(struct cached_binary);
}

void py_binary_cache_free(struct py_binary_cache *cache)
{
	table_clear(&cache->files);
}

void py_binary_cache_trim(struct py_binary_cache *cache)
{
	if (cache->files.count > CACHED_FILES_MAX)
		table_clear(&cache->files);
}

void py_binary_identify_file(struct py_binary_cache *cache, int fd, struct py_binary *out)
{
	struct stat status;

	if (fstat(fd, &status)) {
		py_binary_identify(NULL, out);
		return;
	}

	struct cached_binary wanted = {
		.key = { status.st_dev, status.st_ino, status.st_size,
			 status.st_ctim.tv_sec * NS_PER_S + status.st_ctim.tv_nsec },
	};
	struct cached_binary *cached = table_upsert(&cache->files, &wanted.key);

	if (!cached->examined) {
		struct elf_image *image = elf_image_from_file(fd);

		py_binary_identify(image, &cached->binary);
		elf_image_close(image);
		cached->examined = true;
	}
	*out = cached->binary;
}
