// Package vm updates a whole device in QEMU from a real pawl-fleet: U-Boot or
// GRUB, two root slots, a data partition and verity bundles. Its tests need root and
// the build tag vm; docs/hardware-tests.md describes them.
package vm
