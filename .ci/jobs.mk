# The jobs of .ci/run, longest first. Tests build with warnings as errors.
majors = 15 14 18
server_jobs = $(addprefix server-,$(majors))
comma = ,
listed = $(subst $() ,$(comma),$(majors))

.PHONY: all $(server_jobs) sanitize lint unit project
all: $(server_jobs) sanitize lint unit project

server-18: export PARTIALS_SHARD_VERSIONS = $(listed)
$(server_jobs): server-%:
	make test PG=$* ARGS='sql test/tap test/cluster docs README.md'

lint sanitize:
	make $@

unit:
	make test ARGS=test/unit

project:
	make test PG=$(listed) ARGS=test/project
