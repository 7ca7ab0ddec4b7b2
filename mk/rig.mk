# Boards with RAUC's GRUB backend use the real grub-editenv.
PACKAGES += grub-common
