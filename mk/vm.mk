.PHONY: test-vm

test-vm: packages ## Update a whole device in QEMU from a real fleet server, as root
	@scripts/install-packages qemu-system-x86 u-boot-qemu u-boot-tools ovmf grub-efi-amd64-bin grub-common mtools
	@set -e; rauc=$$(scripts/debian-rauc forky); system=$$(scripts/guest-system forky); \
		RAUC=$$rauc VM_BASE_SYSTEM=$$system scripts/go-test -tags vm -count=1 -timeout 1h ./test/vm
