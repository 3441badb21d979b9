/*
 * A program that embeds Python: embedder ARGUMENTS...
 *
 * With LIBRARY defined it loads that only after a line on standard input. Otherwise it is linked
 * to Python, and names two of its variables, so that the linker may copy them into the program.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#ifdef LIBRARY

int main(int argc, char **argv)
{
	char byte = 0;

	if (puts("{}") < 0 || fflush(stdout))
		return 1;
	while (byte != '\n' && read(STDIN_FILENO, &byte, 1) == 1)
		continue;

	int (*run)(int, char **) = dlsym(dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL), "Py_BytesMain");

	return run(argc, argv);
}

#else

extern char PyCode_Type[], _PyRuntime[];
int Py_BytesMain(int argc, char **argv);

int main(int argc, char **argv)
{
	if (argc < 2)
		return printf("%p %p\n", (void *)PyCode_Type, (void *)_PyRuntime);
	return Py_BytesMain(argc, argv);
}

#endif
