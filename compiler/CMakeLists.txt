add_subdirectory(support)
add_subdirectory(layout)
add_subdirectory(launch)
add_subdirectory(ir)
