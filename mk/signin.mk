# The root key is tested in SoftHSM, through pkcs11-tool.
PACKAGES += softhsm2 opensc
