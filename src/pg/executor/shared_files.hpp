// Temporary files that the processes of a parallel query find by name.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include <fcntl.h>

#include "storage/buffile.h"
#include "storage/sharedfileset.h"
}

namespace partials {

inline BufFile *create_shared_file(SharedFileSet *files, const char *name) {
#if PG_VERSION_NUM >= 150000
    return BufFileCreateFileSet(&files->fs, name);
#else
    return BufFileCreateShared(files, name);
#endif
}

// For reading, once its writer has closed it.
inline BufFile *open_shared_file(SharedFileSet *files, const char *name) {
#if PG_VERSION_NUM >= 150000
    return BufFileOpenFileSet(&files->fs, name, O_RDONLY, false);
#else
    return BufFileOpenShared(files, name, O_RDONLY);
#endif
}

} // namespace partials
