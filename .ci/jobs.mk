# The jobs of .ci/run, longest first. Tests build with warnings as errors.
majors = 15 14 18
server_jobs = $(addprefix server-,$(majors))
comma = ,
listed = $(subst $() ,$(comma),$(majors))

.PHONY: all $(server_jobs) sanitize lint unit project
all: lint $(server_jobs) project sanitize unit

# Debugging symbols take a quarter of the time to compile.
export PARTIALS_CXXFLAGS = -Werror -g0
lint: PARTIALS_CXXFLAGS =

server-18: export PARTIALS_SHARD_VERSIONS = $(listed)
$(server_jobs): server-%:
	make test PG=$* ARGS='sql test/tap test/cluster docs README.md'

lint sanitize:
	make $@

unit:
	make test ARGS=test/unit

project:
	make test PG=$(listed) ARGS=test/project
