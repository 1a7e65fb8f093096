"""An option of nvcc's gives nvcc's code, or is refused."""

import kiln
import pytest
from harness import code_of, value_of, write

VALUE_OF_B = "#ifndef B\n#define B 0\n#endif\n__constant__ int value = B;\n"
SUM = (
    "template <class... T> constexpr int count = sizeof...(T);\n__constant__ int value = count<L>;"
)


def compiled(daemon, source, *options):
    return daemon.compile(source, program={"options": options})


@pytest.mark.parametrize(
    ("options", "value"),
    [
        (["-Xcompiler=-DB=20"], 20),
        (["-Xcompiler", "-Wall,-D,B=20 -O2"], 20),
        (['--compiler-options="-fPIC -DB=20"'], 20),
        (["-Wp,-DB=20"], 20),
        (["-DB=1", "-Xcompiler=-DB=20"], 1),
        (["-DB=1", "-UA,B"], 0),
        (["-DB=(1\\,20)"], 20),
        (["-DB=CUDA_API_PER_THREAD_DEFAULT_STREAM", "--default-stream=per-thread"], 1),
    ],
)
def test_macros_arrive_as_they_do_with_nvcc(daemon, options, value):
    assert value_of(compiled(daemon, VALUE_OF_B, *options)) == value


@pytest.mark.parametrize(
    "option",
    [
        *("-DA=1,B=20", "-DA=1, B", "-DA=x<y,B=20", "-DA=unsigned int,B=20", "-DA=1,F(x)=x"),
        *(f"-Xcompiler={each}" for each in ("-funsigned-char", "-Iinc", "-std=c++20", "-m32")),
        *("-Xcompiler=-include,a.h", "-Xcompiler=-fshort-enums", "-Xcompiler=-DB=$N"),
        *("-ffast-math", "--machine=32", "-x=c++", "-gencode=arch=compute_75,code=sm_80"),
    ],
)
def test_what_would_give_other_code_than_nvccs_is_refused(daemon, option):
    result = compiled(daemon, VALUE_OF_B, option)
    assert code_of(result) == "INVALID_OPTION" and option in result.error.message
    assert result.error.fixes


@pytest.mark.parametrize(
    ("option", "macro"), [("-O3", "__OPTIMIZE__"), ("-Xcompiler=-mavx2", "__AVX2__")]
)
def test_a_dropped_options_macro_is_missed_only_by_a_program_that_uses_it(daemon, option, macro):
    write("tuning.h", f"#ifdef {macro}\n#define B 20\n#endif")
    write("k.cu", f'#include "tuning.h"\n{VALUE_OF_B}')
    assert daemon.result("k.cu")["artifact"]["constants"] == {"value": "0"}
    error = daemon.result("k.cu", f"--option={option}", status=1)["error"]
    assert f"add -D{macro} or -U{macro}" in error["fixes"][0]["message"]
    fixed = daemon.result("k.cu", f"--option={option}", f"-D{macro}")
    assert fixed["artifact"]["constants"] == {"value": "20"}
    assert (
        compiled(daemon, VALUE_OF_B, option).artifact.id == compiled(daemon, VALUE_OF_B).artifact.id
    )


def test_a_define_of_python_or_a_manifest_keeps_its_commas(daemon):
    escaped = compiled(daemon, SUM, "-DL=int\\,float")
    assert value_of(escaped) == 2
    with kiln.Client(daemon.address) as client:
        program = kiln.Program(SUM, defines={"L": "int,float"})
        assert client.compile(program, "sm_80").id == escaped.artifact.id
    write("k.cu", SUM + "static_assert(count<L> == 2);")
    manifest = 'version = 1\n[[kernel]]\nsource = "k.cu"\ndefines = { L = "int,float" }'
    daemon.cli("warm", write("warm.toml", manifest), "-t", "sm_80")


def test_a_list_of_folders_is_split_unless_it_names_one(daemon):
    write("k.cu", f'#if __has_include("b.h")\n#include "b.h"\n#endif\n{VALUE_OF_B}')
    for folder, value in (("b", "1"), ("a,b", "2")):
        write(f"{folder}/b.h", f"#define B {value}")
        assert daemon.result("k.cu", "--option=-Ia,b")["artifact"]["constants"] == {"value": value}
