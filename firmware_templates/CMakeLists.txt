# Links a generated library and a board's application into kws.elf, .hex, .bin and .map.
cmake_minimum_required(VERSION 3.20)

include("${CMAKE_CURRENT_LIST_DIR}/board.cmake")
project(kws_firmware C ASM)

set(KWS_LIBRARY "" CACHE PATH "A folder from gru-kws generate")
set(KWS_OPTIMIZE "-O2" CACHE STRING "The optimization flag")
set(KWS_DEFINES "" CACHE STRING "Macros, as NAME=VALUE;NAME=VALUE")
set(KWS_PROGRAM "" CACHE STRING "Source files that replace the board's application")
set(KWS_INCLUDES "" CACHE STRING "More folders for the include path")

add_compile_options(${KWS_OPTIMIZE} -g -ffunction-sections -fdata-sections
                    "$<$<COMPILE_LANGUAGE:C>:-std=c99;-Wall;-Wextra>")
add_compile_definitions(${KWS_DEFINES})

add_executable(image startup/startup.c startup/${KWS_RESET} ${KWS_PROGRAM})
target_include_directories(image PRIVATE startup ${KWS_INCLUDES})

# Globbing takes brackets and stars in the path of the folder as patterns too.
function(add_folder target folder)
  string(REGEX REPLACE "([[*?])" "[\\1]" literal "${folder}")
  file(GLOB sources CONFIGURE_DEPENDS "${literal}/*.c" "${literal}/*.S")
  target_sources(${target} PRIVATE ${sources})
  target_include_directories(${target} PUBLIC "${folder}")
endfunction()

if(KWS_PROGRAM)
  target_link_libraries(image PRIVATE m)
else()
  if(NOT IS_DIRECTORY "${KWS_LIBRARY}/src")
    message(FATAL_ERROR "Set KWS_LIBRARY to a folder from gru-kws generate --cpu ${KWS_CPU}")
  endif()
  add_library(kws STATIC)
  add_folder(kws "${KWS_LIBRARY}/src")
  # A debugger that starts beside kws.elf finds the sources that gru-kws build puts there.
  target_compile_options(kws PRIVATE "-fdebug-prefix-map=${KWS_LIBRARY}=library")

  target_link_libraries(image PRIVATE kws)
  target_include_directories(image PRIVATE "${KWS_LIBRARY}/app")
  foreach(folder IN LISTS board_folders)
    add_folder(image "${folder}")
  endforeach()
endif()

configure_file(startup/image.ld image.ld @ONLY)
set_target_properties(image PROPERTIES OUTPUT_NAME kws SUFFIX .elf
                      LINK_DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/image.ld")
target_link_options(image PRIVATE -nostartfiles "-T${CMAKE_CURRENT_BINARY_DIR}/image.ld"
                    LINKER:--gc-sections,-z,noexecstack,-Map=kws.map)
add_custom_command(TARGET image POST_BUILD
                   COMMAND "${CMAKE_OBJCOPY}" -O ihex kws.elf kws.hex
                   COMMAND "${CMAKE_OBJCOPY}" -O binary kws.elf kws.bin VERBATIM)
