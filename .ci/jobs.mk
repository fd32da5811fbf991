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

# Slow tests of what the server's version has little to do with run on 15 alone.
once = adopted_summaries check direct_client direct_failover direct_standbys direct_transport \
	extreme_numerics formats harness limits manual_runner operations pushdown_sizes soak \
	summary_results weighted
server-14 server-18: options = -- $(once:%=--ignore=test/cluster/test_%.py)

server-18: export PARTIALS_SHARD_VERSIONS = $(listed)
$(server_jobs): server-%:
	make test PG=$* ARGS='sql test/tap test/cluster docs README.md $(options)'

lint sanitize:
	make $@

unit:
	make test ARGS=test/unit

project:
	make test PG=$(listed) ARGS=test/project
