# Defines eigenpipe::eigenpipe, the shared library, and eigenpipe::static.
if(TARGET eigenpipe::eigenpipe)
  return()
endif()
include(CMakeFindDependencyMacro)
find_dependency(Threads)
get_filename_component(_eigenpipe "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(eigenpipe::eigenpipe SHARED IMPORTED)
set_target_properties(eigenpipe::eigenpipe PROPERTIES
  IMPORTED_LOCATION "${_eigenpipe}/lib/libeigenpipe${CMAKE_SHARED_LIBRARY_SUFFIX}"
  INTERFACE_INCLUDE_DIRECTORIES "${_eigenpipe}/include")

add_library(eigenpipe::static STATIC IMPORTED)
set_target_properties(eigenpipe::static PROPERTIES
  IMPORTED_LOCATION "${_eigenpipe}/lib/libeigenpipe.a"
  INTERFACE_INCLUDE_DIRECTORIES "${_eigenpipe}/include"
  INTERFACE_LINK_LIBRARIES "Threads::Threads;${CMAKE_DL_LIBS};m")
unset(_eigenpipe)
