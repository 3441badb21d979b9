/* What cgroup paths, pods' names and command lines say, in the forms that real runtimes use. */
#include "unit.h"

#include "target/labels.h"
#include "target/pod_name.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OTHER_ID "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"
#define UID "0a1b2c3d-1111-2222-3333-444455556666"
#define SLICE_UID "0a1b2c3d_1111_2222_3333_444455556666"

static void assert_found(char *actual, const char *expected)
{
	assert_string_equal(actual ?: "(none)", expected ?: "(none)");
	free(actual);
}

static void containers_and_pods_are_found_in_cgroups(void **state)
{
	static const char *const cases[][3] = {
		{ "0::/system.slice/docker-" ID ".scope\n", ID, NULL },
		{ "5:memory:/docker/" ID "\n1:name=systemd:/docker/" ID "\n0::/\n", ID, NULL },
		{ "0::/docker/" OTHER_ID "/docker/" ID "\n", ID, NULL },
		{ "0::/default/" ID "\n", ID, NULL },
		{ "0::/machine.slice/libpod-" ID ".scope/container\n", ID, NULL },
		{ "0::/machine.slice/libpod-conmon-" ID ".scope\n", NULL, NULL },
		{ "0::/kubepods.slice/kubepods-pod" SLICE_UID ".slice/crio-" ID ".scope\n", ID,
		  UID },
		{ "0::/kubepods.slice/kubepods-pod" SLICE_UID ".slice/crio-conmon-" ID ".scope\n",
		  NULL, UID },
		{ "0::/../../kubepods-burstable-pod" SLICE_UID ".slice/cri-containerd-" ID
		  ".scope\n",
		  ID, UID },
		{ "3:cpu,cpuacct:/kubepods/burstable/pod" UID "/" ID "\n", ID, UID },
		{ "2:pids:/system.slice/containerd.service/kubepods-pod" SLICE_UID
		  ".slice:cri-containerd:" ID "\n",
		  ID, UID },
		{ "0::/system.slice/tripod" UID "/a" ID "\n", NULL, NULL },
		{ "\n:\n0:\n0::pod\n", NULL, NULL },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct cgroups cgroups = cgroups_parse(alloc_string(cases[i][0]));

		assert_found(cgroups_container_id(&cgroups), cases[i][1]);
		assert_found(cgroups_pod_uid(&cgroups), cases[i][2]);
		cgroups_free(&cgroups);
	}
}

static void the_main_cgroup_gives_a_systemd_service(void **state)
{
	static const char *const cases[][3] = {
		{ "1:name=systemd:/old\n0::/system.slice/shop.service\n",
		  "/system.slice/shop.service", "shop" },
		{ "4:memory:/limit\n1:name=systemd:/web@80.service\n0::/\n", "/web@80.service",
		  "web" },
		{ "0::/user.slice/user@1000.service\n", "/user.slice/user@1000.service", NULL },
		{ "3:cpuset:/\n2:cpu,cpuacct:/batch\n", "/batch", NULL },
		{ "0::/\n", "/", NULL },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct cgroups cgroups = cgroups_parse(alloc_string(cases[i][0]));

		assert_string_equal(cgroups_main_path(&cgroups), cases[i][1]);
		assert_found(cgroups_systemd_service(&cgroups), cases[i][2]);
		cgroups_free(&cgroups);
	}
}

static void a_tree_has_no_cgroup_above_or_beside_it(void **state)
{
	static const struct {
		struct cgroup_tree tree;
		const char *text;
		bool is_in;
	} cases[] = {
		{ { "/app", "" }, "0::/app/worker\n", true },
		{ { "/app", "" }, "0::/apple\n", false },
		{ { "/app", "" }, "2:cpu:/app\n0::/\n", false },
		{ { "/app", "rw,cpuacct,cpu" }, "2:cpu,cpuacct:/app\n", true },
		{ { "/app", "rw,cpuset" }, "2:cpu:/app\n0::/app\n", false },
		{ { "/app", NULL }, "2:cpu:/app\n0::/\n", true },
		{ { "/", "" }, "0::/app\n", true },
		{ { "/", "" }, "0::/../beside\n", false },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct cgroups cgroups = cgroups_parse(alloc_string(cases[i].text));

		assert_int_equal(cgroup_tree_has(&cases[i].tree, &cgroups), cases[i].is_in);
		cgroups_free(&cgroups);
	}
}

static void a_pods_name_loses_what_was_generated(void **state)
{
	static const char *const cases[][2] = {
		{ "cart-api-7d4b9c8f6d-x2lqz", "cart-api" },
		{ "logs-x2lqz", "logs" },
		{ "db-12", "db" },
		{ "backup-29461300-x2lqz", "backup" },
		{ "backup-29876544-x2lqz", "backup" },
		{ "backup-29461300-3-x2lqz", "backup" },
		{ "render-10-x2lqz", "render" },
		{ "migrate-b7kqp-x2lqz", "migrate" },
		{ "api-2-7d4b9c8-x2lqz", "api-2" },
		{ "shop-pgsql-0", "shop-pgsql" },
		{ "my-store", "my-store" },
		{ "-1", "-1" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_found(pod_name_of_owner(cases[i][0]), cases[i][1]);
}

/* As Kubernetes does it: the prefix is cut at 58 characters. */
static void a_long_name_gives_one_service_whatever_is_cut(void **state)
{
	static const char *const middles[][2] = { { "7d4b9c8f6d", "5fc96bb5d7" },
						  { "29461300", "31000007" } };
	static const char owner[] =
		"a-service-with-a-name-that-goes-on-and-on-and-then-onwards-again";

	for (int size = 44; size < (int)sizeof(owner); size++) {
		for (size_t i = 0; owner[size - 1] != '-' && i < ARRAY_LEN(middles); i++) {
			char *services[2];

			for (int pod = 0; pod < 2; pod++) {
				char *prefix =
					alloc_format("%.*s-%s-", size, owner, middles[i][pod]);
				char *name =
					alloc_format("%.58s%s", prefix, pod ? "x2lqz" : "b7kqp");

				services[pod] = pod_name_of_owner(name);
				free(name);
				free(prefix);
			}
			assert_int_equal(strlen(services[0]), size < 58 ? size : 58);
			assert_found(services[1], services[0]);
			free(services[0]);
		}
	}
}

static void a_command_gives_its_script_or_module(void **state)
{
	static const char *const cases[][2] = {
		{ "/usr/bin/python3 /srv/shop.py --port 80", "shop" },
		{ "python3.12 -u -X dev -W error -Xutf8 -m uvicorn app:app", "uvicorn" },
		{ "python -um shop.worker", "shop.worker" },
		{ "python -mhttp.server", "http.server" },
		{ "/venv/bin/python /venv/bin/gunicorn -m 007 app", "gunicorn" },
		{ "python3 -c import time", "python3" },
		{ "python3 - arg", "python3" },
		{ "python3 -i", "python3" },
		{ "python3 -X", "python3" },
		{ "python3 -m", "python3" },
		{ "gunicorn: worker [shop]", "gunicorn" },
		{ "[celeryd: celery@host:MainProcess] -active-", "celeryd" },
		{ "", NULL },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_found(labels_service_of_command(cases[i][0]), cases[i][1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(containers_and_pods_are_found_in_cgroups),
		cmocka_unit_test(the_main_cgroup_gives_a_systemd_service),
		cmocka_unit_test(a_tree_has_no_cgroup_above_or_beside_it),
		cmocka_unit_test(a_pods_name_loses_what_was_generated),
		cmocka_unit_test(a_long_name_gives_one_service_whatever_is_cut),
		cmocka_unit_test(a_command_gives_its_script_or_module),
	};

	return cmocka_run_group_tests_name("labels", tests, NULL, NULL);
}
