# A RAUC bundle whose hook is Pawl. Inherit this in place of meta-rauc's "bundle",
# put effects.toml among the recipe's files, and enable the hooks that it uses:
#
#   inherit pawl-bundle
#   RAUC_BUNDLE_VERSION = "2.1"
#   RAUC_SLOT_rootfs[hooks] = "post-install"
#
# The bundle carries the program, so it works on a device that has no Pawl yet.
# The build fails if "pawl plan check" finds a mistake.

inherit bundle pawl-dist

# A directory with the plan of a release that has shipped, to check this one against.
PAWL_PLAN_AGAINST ??= ""

# meta-rauc's default is a plain bundle, which cannot be streamed.
RAUC_BUNDLE_FORMAT ?= "verity"
# Its version is PV, which is 1.0 for ever in a recipe that names none. Campaigns could
# not tell such releases apart, so they get the time of the build too.
RAUC_BUNDLE_VERSION ?= "${PV}${@'.' + d.getVar('DATETIME') if d.getVar('PV') == '1.0' else ''}"
RAUC_BUNDLE_VERSION[vardepsexclude] += "DATETIME"

SRC_URI:append = " file://effects.toml file://${PAWL_FOR_TARGET} file://${PAWL_FOR_BUILD} file://pawl.licences"
# A recipe that fetches anything fails without this, and the line above makes it fetch.
LIC_FILES_CHKSUM:append = " file://${PAWL_UNPACKED}/pawl.licences;beginline=3;endline=204;md5=3b83ef96387f14655fc854ddc3c6bd57"
RAUC_BUNDLE_EXTRA_FILES:append = " effects.toml"
RAUC_BUNDLE_HOOKS[file] = "${PAWL_FOR_TARGET}"
RAUC_BUNDLE_HOOKS[hooks] = "install-check"

do_check_plan() {
	install -m 0755 "${PAWL_UNPACKED}/${PAWL_FOR_BUILD}" "${T}/pawl"
	"${T}/pawl" plan check "${BUNDLE_DIR}" --against="${PAWL_PLAN_AGAINST}"
}
addtask check_plan after do_configure before do_bundle
