"""What a machine can do for the architecture that it is not."""

import platform
import re

import numpy as np
import pytest

import stencilc as sc

ON_ARM = platform.machine() == "aarch64"
DOUBLE = "field u: f32[1D]; u = 2 * u"


@pytest.mark.parametrize("target", ["cpu:znver4", "cpu:avx2"] if ON_ARM else ["cpu:neoverse-v2", "cpu:neon"])
def test_its_code_is_not_run(target):
    u = np.ones(9, "f4")
    with pytest.raises(
        sc.DeviceError, match=f"running {target} needs an {'x86-64' if ON_ARM else 'aarch64'} machine"
    ):
        sc.compile(DOUBLE, target)(u=u)
    assert (u == 1).all()


@pytest.mark.parametrize("name", ["power9", "generic"])
def test_an_unknown_processor_is_refused(name):
    with pytest.raises(sc.ArgumentError, match=f"needs an x86-64 or aarch64 processor.*'{name}' is not one"):
        sc.compile(DOUBLE, f"cpu:{name}")


def test_a_third_architecture_is_refused_before_the_build(run, root):
    done = run("cmake", root, "-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=ppc64le", status=1)
    assert "needs 64-bit Linux on x86-64 or aarch64" in done.stderr


def test_a_time_loop_for_arm_is_in_neon_vectors(run, tmp_path):
    text = """
        field u: f32[2D]; field h: f16[2D]
        boundary u: wrap
        next u = select(u > 0 and h < 2, exp(-u), u) + 0.1 * laplacian(u)"""
    (tmp_path / "p.stencil").write_text(text)
    plan = run("stencilc", "explain", "p.stencil", "--target=cpu:neoverse-v2", "--steps=100").stdout
    assert re.search(r"\d+ steps in a pass", plan)
    key = plan.split("cache key ")[1].split()[0]
    code = run("stencilc-cache", "show", key, "--code").stdout
    assert not re.search(r"\bz\d+\.", code), "it has SVE"
    loop = re.search(r"run_rows<.*:\n((?: .*\n)+)", code)[1]
    assert re.search(r"fmla\tv\d+\.4s", loop)
    assert re.search(r"fcm[gl]t\tv\d+\.4s", loop)
    assert not re.search(r"\tf(add|mul|madd|cmp|csel|cvt)\ts\d", loop), "it takes some lanes one at a time"
