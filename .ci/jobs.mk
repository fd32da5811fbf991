# The jobs of .ci/run, longest first. Tests build with warnings as errors.
majors = 15 14 18
server_jobs = $(addprefix server-,$(majors))
comma = ,
listed = $(subst $() ,$(comma),$(majors))

.PHONY: all $(server_jobs) sanitize lint unit project
all: server-15 lint server-14 server-18 project sanitize unit

# Debugging symbols take a quarter of the time to compile, and optimizing takes half of the rest.
export PARTIALS_CXXFLAGS = -Werror -g0
export PARTIALS_UNOPTIMIZED = 14,18
lint: PARTIALS_CXXFLAGS =

# All tests run on 15. The others get those that lean most on the server's internals.
cluster_tests = test/cluster
everywhere = direct_rights everyday_sql fused_kernels fused_safety generated_fused \
	generated_hazards generated_joins generated_pushdown index_definitions index_pages \
	index_protocol installing joins many_groups missed nested_joins pushdown_cached_plans \
	pushdown_rights twins unchanged_answers
server-14 server-18: cluster_tests = $(everywhere:%=test/cluster/test_%.py)

server-18: export PARTIALS_SHARD_VERSIONS = $(listed)
$(server_jobs): server-%:
	make test PG=$* ARGS='sql test/tap $(cluster_tests) docs README.md'

lint sanitize:
	make $@

unit:
	make test ARGS=test/unit

project:
	make test PG=$(listed) ARGS=test/project
