#include "unit.h"

#include "profile/command_line.h"
#include "util/alloc.h"

#include <string.h>

struct example {
	const char *line; /* with | for the NUL between arguments */
	const char *masked;
};

static void assert_masked(const struct example *examples, size_t count)
{
	for (const struct example *example = examples; example < examples + count; example++) {
		size_t size = strlen(example->line);
		char *bytes = alloc_string(example->line);

		for (char *bar = bytes; (bar = strchr(bar, '|'));)
			*bar++ = '\0';

		char *once = command_line_mask(bytes, size);
		char *twice = command_line_mask(once, strlen(once));

		assert_string_equal(once, example->masked ?: example->line);
		assert_string_equal(twice, once);
		free(bytes);
		free(once);
		free(twice);
	}
}

static void a_line_with_no_secret_stays(void **state)
{
	static const struct example examples[] = {
		{ "" },
		{ "/usr/bin/python3 -B -X dev /srv/app.py --port 8000 --workers=4 -v" },
		{ "/venv/bin/python /venv/bin/gunicorn -c conf/web.py -b 0.0.0.0:80 "
		  "shop.wsgi:app" },
		{ "python -m celery -A shop worker -c 4 -Q mail --broker redis://cache:6379/0" },
		{ "python -m pytest -c setup.cfg tests/test_auth.py::test_token" },
		{ "python -u train.py train_resnet50_v2_imagenet1k --tokenizer gpt2 --max-tokens "
		  "9" },
		{ "/nix/store/0c7c96gikmzv87i7lv3vq5s1cmfjd6zf-python3/bin/python /day=1/job.py" },
		{ "pitviper agent -p 12,13 --token-file token.txt --no-auth x --push "
		  "http://[::1]:1" },
		{ "python -X importtime=2 train.py lr=0.1 model.depth=50" },
		{ "gunicorn: worker [shop]" },
		{ "ssh -p 22 git@example.org" },
	};

	assert_masked(examples, ARRAY_LEN(examples));
}

static void an_option_marks_its_value(void **state)
{
	static const struct example examples[] = {
		{ "app|--password|a b|serve", "app --password *** serve" },
		{ "app|--db-pass=a b|--apiKey|-a|--token-value|a",
		  "app --db-pass=*** --apiKey *** --token-value ***" },
		{ "app|--auth|me|a|--secrets|b|c|run.py",
		  "app --auth *** *** --secrets *** *** run.py" },
		{ "app|--keys|python1|b|-v", "app --keys *** *** -v" },
		{ "app|--db-pass|a|shop:app", "app --db-pass *** shop:app" },
		{ "app|--login|me:a|--login|me", "app --login *** --login me" },
		{ "app|-secret|a|--auth|--verbose", "app -secret *** --auth --verbose" },
		{ "app|-p|48151623|-P|4194304", "app -p *** -P 4194304" },
		{ "app|-p|a|-P|8080|-pa1|-p80|-print", "app -p *** -P 8080 -p*** -p80 -print" },
		{ "app|--ask-pass|-p|a|run", "app --ask-pass *** *** run" },
		{ "mysql|-uroot|-p1234|shop", "mysql -uroot -p*** shop" },
		{ "redis-cli|-a|a|ping", "redis-cli -a *** ping" },
		{ "curl|-u|me:a|-H|Authorization: Bearer a|-s", "curl -u *** -H *** -s" },
		{ "aws|configure|set|aws_secret_access_key|a",
		  "aws configure set aws_secret_access_key ***" },
	};

	assert_masked(examples, ARRAY_LEN(examples));
}

static void a_variables_value_is_masked(void **state)
{
	static const struct example examples[] = {
		{ "env|KEY=a b|ANY=c|gunicorn|app", "env KEY=*** ANY=*** gunicorn app" },
		{ "docker|-eA=a|--env=B=b|--env|C=c", "docker -eA=*** --env=B=*** --env C=***" },
		{ "app|--db|host=x password=a|run", "app --db host=x password=*** run" },
		{ "env|-i|a=a|b=b|app|c=c", "env -i a=*** b=*** app c=c" },
		{ "app|DB=a|db=x://me:a@db|o=x;pwd=a", "app DB=*** db=x://***@db o=x;pwd=***" },
		{ "app|--config|{\"user\": \"a\"}|run", "app --config {*** run" },
		{ "app|X-Api-Key: a|run", "app X-Api-Key:*** run" },
	};

	assert_masked(examples, ARRAY_LEN(examples));
}

static void a_url_keeps_its_host(void **state)
{
	static const struct example examples[] = {
		{ "app|postgres://me:a@b/#c@db:5432/shop", "app postgres://***@db:5432/shop" },
		{ "app|--push=https://a@host/x?key=b", "app --push=https://***@host/x?***" },
		{ "app|https://host/?key=a@b", "app https://***" },
		{ "app|me:a@db?next=http://host", "app ***@db?next=***" },
		{ "app|me:a@tcp(db)/shop|me/a@db", "app ***@tcp(db)/shop ***@db" },
		{ "app|https://chat/hooks/T0/a1b2c3d4e5f6a7b8c9d0",
		  "app https://chat/hooks/T0/***" },
		{ "app amqp://me:cut-of", "app amqp://***" },
	};

	assert_masked(examples, ARRAY_LEN(examples));
}

static void a_token_is_known_by_its_shape(void **state)
{
	static const struct example examples[] = {
		{ "app|ghp_abcdefghijklmnop|run", "app *** run" },
		{ "app|--id=0f8fad5b-d9cb-469f-a165-70867728950e", "app --id=***" },
		{ "app|-t|eyJhbGciOiJub25lIn0.e30.", "app -t ***" },
		{ "app|-s|aB3/xY7+kLm9Qr2/StUv4wXyZ0==", "app -s ***" },
	};

	assert_masked(examples, ARRAY_LEN(examples));
}

static void source_code_is_masked(void **state)
{
	static const struct example examples[] = {
		{ "python3|-c|import a\nb() # --c|--port|80", "python3 -c *** --port 80" },
		{ "python3|-uBcimport a|x", "python3 -uBc*** x" },
		{ "python3|-W|error|-c|a.py", "python3 -W error -c ***" },
		{ "/proc/self/exe|-Ic|a()", "/proc/self/exe -Ic ***" },
		{ "bash|-lc|-e|run a.py", "bash -lc -e ***" },
		{ "perl|-e|a()", "perl -e ***" },
		{ "pitviper|record|--|python|-c|a()", "pitviper record -- python -c ***" },
		{ "python|-c|from multiprocessing.spawn import a; a()|--multiprocessing-fork",
		  "python -c from multiprocessing.spawn *** --multiprocessing-fork" },
	};

	assert_masked(examples, ARRAY_LEN(examples));
}

static void in_a_joined_line_a_secret_may_have_spaces(void **state)
{
	static const struct example examples[] = {
		{ "app --password a -b1 c --port 80", "app --password *** --port 80" },
		{ "env KEY=a b python app.py", "env KEY=*** python app.py" },
		{ "python -c run('a --b c.py') --port 80", "python -c ***" },
		{ "python -cimport a; b()", "python -c***" },
		{ "app db://me:a b@host -v", "app db://*** -v" },
	};

	assert_masked(examples, ARRAY_LEN(examples));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_line_with_no_secret_stays),
		cmocka_unit_test(an_option_marks_its_value),
		cmocka_unit_test(a_variables_value_is_masked),
		cmocka_unit_test(a_url_keeps_its_host),
		cmocka_unit_test(a_token_is_known_by_its_shape),
		cmocka_unit_test(source_code_is_masked),
		cmocka_unit_test(in_a_joined_line_a_secret_may_have_spaces),
	};

	return cmocka_run_group_tests_name("command line", tests, NULL, NULL);
}
