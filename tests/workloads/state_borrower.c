/* Runs Python code in a thread of its own, with a thread state that another thread made. */
#include <pthread.h>
#include <stdbool.h>
#include <unistd.h>

void PyEval_RestoreThread(void *state);
void *PyEval_SaveThread(void);
void *PyInterpreterState_Get(void);
void *PyThreadState_Get(void);
void *PyThreadState_New(void *interpreter);
void *PyThreadState_Swap(void *state);
int PyRun_SimpleString(const char *code);
void *Py_NewInterpreter(void);

void *make_state(bool is_in_subinterpreter);
int run_in_new_thread(void *state, const char *code);

struct job {
	void *state;
	const char *code;
	int tid;
};

void *make_state(bool is_in_subinterpreter)
{
	void *own = PyThreadState_Get();

	if (is_in_subinterpreter)
		Py_NewInterpreter();

	void *state = PyThreadState_New(PyInterpreterState_Get());

	PyThreadState_Swap(own);
	return state;
}

static void *run(void *argument)
{
	struct job *job = argument;

	job->tid = gettid();
	PyEval_RestoreThread(job->state);
	PyRun_SimpleString(job->code);
	return PyEval_SaveThread();
}

int run_in_new_thread(void *state, const char *code)
{
	struct job job = { state, code };
	pthread_t thread;

	if (!pthread_create(&thread, NULL, run, &job))
		pthread_join(thread, NULL);
	return job.tid;
}
