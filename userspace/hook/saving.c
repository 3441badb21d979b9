/* What pitviper.clear() and pitviper.save() ask of the tracer. Other threads run on meanwhile. */
#include "hook/hook.h"

static struct hook_request request;

/* One thread at a time. Returns false if there is no memory for the lock. */
static bool take_turn(void)
{
	hook_lock();
	process.request_lock = process.request_lock ?: PyThread_allocate_lock();
	hook_unlock();

	PyThreadState *state = PyEval_SaveThread();
	bool has_turn = process.request_lock && PyThread_acquire_lock(process.request_lock, true);

	PyEval_RestoreThread(state);
	return has_turn;
}

static enum answer_kind ask(enum question_kind kind)
{
	PyThreadState *state = PyEval_SaveThread();
	enum answer_kind answer = tracer_request(&request.exchange, kind, 0);

	PyEval_RestoreThread(state);
	return answer;
}

void request_clear(void)
{
	if (!take_turn())
		return;
	ask(ASK_TO_CLEAR);
	PyThread_release_lock(process.request_lock);
}

/* The first piece has come with the size. */
static bool fetch_pieces(char *out, size_t size)
{
	PyThreadState *state = PyEval_SaveThread();
	size_t done_sz = 0;

	do {
		size_t piece_sz = min_u64(size - done_sz, HOOK_PIECE_BYTES);

		memcpy(out + done_sz, request.piece, piece_sz);
		done_sz += piece_sz;
	} while (done_sz < size &&
		 tracer_request(&request.exchange, ASK_FOR_A_PIECE, done_sz) == ANSWER_YES);
	PyEval_RestoreThread(state);
	return done_sz == size;
}

static PyObject *fetch_capture(void)
{
	enum answer_kind answer = ask(ASK_TO_SAVE);

	if (answer == ANSWER_TOO_LARGE) {
		PyErr_SetString(PyExc_OSError,
				"the trace is over 64 MiB, which is more than pitviper.save() "
				"takes. It will be in the capture that pitviper trace writes.");
		return NULL;
	}
	if (answer != ANSWER_YES)
		return none();

	size_t size = request.exchange.answer.size;
	PyObject *bytes = PyBytes_FromStringAndSize(NULL, (ssize_t)size);

	if (!bytes || fetch_pieces(PyBytes_AsString(bytes), size))
		return bytes;
	Py_DecRef(bytes);
	return none();
}

PyObject *request_capture(void)
{
	if (!take_turn())
		return PyErr_NoMemory();

	PyObject *result = fetch_capture();

	PyThread_release_lock(process.request_lock);
	return result;
}
