# Finds Pawl's prebuilt programs in PAWL_DIST.

def pawl_program(arch):
    names = {"x86_64": "amd64", "aarch64": "arm64", "arm": "armv7", "riscv64": "riscv64"}
    return "pawl-linux-" + names.get(arch, arch)

FILESEXTRAPATHS:prepend = "${PAWL_DIST}:"
PAWL_FOR_TARGET = "${@pawl_program(d.getVar('TARGET_ARCH'))}"
PAWL_FOR_BUILD = "${@pawl_program(d.getVar('BUILD_ARCH'))}"
# Before styhead, files are unpacked into WORKDIR itself.
PAWL_UNPACKED = "${@d.getVar('UNPACKDIR') or d.getVar('WORKDIR')}"

python () {
    if {"armv4", "armv5", "armv6"} & set(d.getVar("MACHINEOVERRIDES").split(":")):
        raise bb.parse.SkipRecipe("Pawl's program for 32-bit Arm needs ARMv7")
    for name in ("PAWL_FOR_TARGET", "PAWL_FOR_BUILD"):
        path = os.path.join(d.getVar("PAWL_DIST"), d.getVar(name))
        bb.parse.mark_dependency(d, path)
        if not os.path.exists(path):
            raise bb.parse.SkipRecipe("%s is missing: run \"make dist\" in Pawl's checkout, or set PAWL_DIST" % path)
}
