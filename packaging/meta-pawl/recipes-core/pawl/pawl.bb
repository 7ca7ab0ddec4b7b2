SUMMARY = "Safe over-the-air updates for a device that uses RAUC"
DESCRIPTION = "Pawl's agent and local commands, as the prebuilt static program."
# Pawl's own licence, and those of the Go modules in it. pawl.licences has the texts.
LICENSE = "Apache-2.0 & BSD-2-Clause & BSD-3-Clause & MIT"
LIC_FILES_CHKSUM = "file://pawl.licences;beginline=3;endline=204;md5=3b83ef96387f14655fc854ddc3c6bd57"

inherit pawl-dist systemd update-rc.d useradd

def pawl_version(d):
    path = os.path.join(d.getVar("PAWL_DIST"), "VERSION")
    bb.parse.mark_dependency(d, path)
    if not os.path.exists(path):
        return "0"
    with open(path) as version:
        return version.read().strip()

PV := "${@pawl_version(d)}"

FILESEXTRAPATHS:prepend = "${PAWL_PACKAGING}/systemd:${PAWL_PACKAGING}/sysvinit:${PAWL_PACKAGING}/handlers:"
SRC_URI = "file://${PAWL_FOR_TARGET} file://pawl.licences file://pawl.service file://pawl.init file://pre-install file://post-install"
SRC_URI += "file://org.pawl.Agent1.conf file://org.pawl.Agent1.xml"
S = "${PAWL_UNPACKED}"

INHIBIT_DEFAULT_DEPS = "1"
INHIBIT_PACKAGE_STRIP = "1"
INHIBIT_PACKAGE_DEBUG_SPLIT = "1"
INSANE_SKIP:${PN} += "already-stripped"
do_configure[noexec] = "1"
do_compile[noexec] = "1"

do_install() {
	install -D -m 0755 ${S}/${PAWL_FOR_TARGET} ${D}${bindir}/pawl
	install -D -m 0755 -t ${D}${libexecdir}/pawl ${S}/pre-install ${S}/post-install
	install -D -m 0644 -t ${D}${docdir}/pawl ${S}/pawl.licences
	install -D -m 0644 -t ${D}${datadir}/dbus-1/system.d ${S}/org.pawl.Agent1.conf
	install -D -m 0644 -t ${D}${datadir}/dbus-1/interfaces ${S}/org.pawl.Agent1.xml
	install -d ${D}${sysconfdir}/pawl
	if ${@bb.utils.contains('DISTRO_FEATURES', 'systemd', 'true', 'false', d)}; then
		install -D -m 0644 -t ${D}${systemd_system_unitdir} ${S}/pawl.service
		install -d ${D}${sysconfdir}/systemd/system
		ln -s /dev/null ${D}${sysconfdir}/systemd/system/rauc-mark-good.service
	fi
	install -D -m 0755 ${S}/pawl.init ${D}${sysconfdir}/init.d/pawl
}

# The product's application joins this group to reach the agent over D-Bus.
USERADD_PACKAGES = "${PN}"
GROUPADD_PARAM:${PN} = "--system pawl"
FILES:${PN} += "${datadir}/dbus-1"

SYSTEMD_SERVICE:${PN} = "pawl.service"
INITSCRIPT_NAME = "pawl"
INITSCRIPT_PARAMS = "defaults 99 10"
RDEPENDS:${PN} = "rauc rauc-service"
# It marks a slot good whatever the health check says. RAUC only recommends it.
RCONFLICTS:${PN} = "rauc-mark-good"
