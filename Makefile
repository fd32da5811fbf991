root := $(dir $(firstword $(MAKEFILE_LIST)))
version := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(root)partials.control)

# Each of these is a script of the same name. They install what is missing, PGXS included.
commands = demo test sanitize fuzz valgrind soak compare mutants lint format bench figures dist deb
ifneq ($(filter-out $(commands),$(or $(MAKECMDGOALS),all)),)

EXTENSION = partials
MODULE_big = partials
sources := $(sort $(shell find $(root)src -name '*.cpp'))
OBJS = $(patsubst $(root)%.cpp,%.o,$(sources))
DATA = $(patsubst $(root)%,%,$(wildcard $(root)src/sql/upgrades/*.sql))
DATA_built = partials--$(version).sql
REGRESS = $(sort $(basename $(notdir $(wildcard $(root)sql/*.sql))))
REGRESS_OPTS = --load-extension=partials
EXTRA_CLEAN = $(OBJS:.o=.d)

PG_CONFIG ?= pg_config
PG_CPPFLAGS = -I$(root)src -isystem $(includedir_server) -I$(includedir) -MMD -MP
# Contraction would make float results depend on the build.
PG_CXXFLAGS = -std=c++20 -ffp-contract=off -fno-semantic-interposition -fvisibility-inlines-hidden \
	-Wextra $(PARTIALS_CXXFLAGS)
SHLIB_LINK = -Wl,--version-script=$(root)src/exports.map -lstdc++ -lpq
# The bitcode step ignores -std.
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# An out-of-tree build takes only sources from the checkout, never another version's objects.
VPATH =
vpath %.cpp $(root)
vpath %.control $(root)
vpath src/sql/%.sql $(root)

$(OBJS): | directories
.PHONY: directories
directories:
	@mkdir -p $(sort $(dir $(OBJS)))

$(DATA_built): $(sort $(wildcard $(root)src/sql/*.sql))
	cat $^ > $@

-include $(OBJS:.o=.d)

endif

.PHONY: $(commands)
$(commands):
	@$(root)scripts/require $@
	@$(root)scripts/$@ $(if $(PG),--pg $(PG)) $(ARGS)
