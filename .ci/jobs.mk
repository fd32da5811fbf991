# The jobs of .ci/run, longest first. Tests build with warnings as errors.
majors = 15 14 18
server_jobs = $(addprefix server-,$(majors))
comma = ,

.PHONY: all $(server_jobs) sanitize lint unit project
all: $(server_jobs) sanitize lint unit project

$(server_jobs): server-%:
	make test PG=$* ARGS='sql test/tap test/cluster docs README.md'

lint sanitize:
	make $@

unit:
	make test ARGS=test/unit

project:
	make test PG=$(subst $() ,$(comma),$(majors)) ARGS=test/project
