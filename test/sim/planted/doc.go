// Package planted shows that random runs of the simulation find faults. It builds the
// simulation once over patched copies of the shipped source, in which an environment
// variable turns on one bug at a time. Its tests need the build tag "planted".
package planted
