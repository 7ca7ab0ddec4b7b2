# Chooses a slot by the variables that RAUC's uboot backend keeps. This build of
# U-Boot has neither a stored environment nor setexpr, so the script reads and
# writes the one sector that fw_setenv uses, and counts down by comparing.
setenv sector 0x6000000
setenv save_choice 'env export -c -s 0x200 ${sector} BOOT_ORDER BOOT_A_LEFT BOOT_B_LEFT; nvme write ${sector} 1 1'
nvme scan
nvme read ${sector} 1 1
env import -c ${sector} 0x200

for slot in ${BOOT_ORDER}; do
	if test ${slot} = A; then
		setenv left ${BOOT_A_LEFT}
		setenv partition 1
	else
		setenv left ${BOOT_B_LEFT}
		setenv partition 2
	fi
	if test ${left} -gt 0; then
		for fewer in 0 1 2; do
			if test ${fewer} -lt ${left}; then setenv BOOT_${slot}_LEFT ${fewer}; fi
		done
		run save_choice
		echo "bootloader: trying slot ${slot}"
		setenv bootargs "root=/dev/nvme0n1p${partition} rootwait ro rauc.slot=${slot} console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests"
		if load nvme 0:${partition} ${kernel_addr_r} /boot/vmlinuz; then zboot ${kernel_addr_r}; fi
		reset
	fi
done

echo "bootloader: no slot has a try left"
setenv BOOT_A_LEFT 3
setenv BOOT_B_LEFT 3
run save_choice
reset
