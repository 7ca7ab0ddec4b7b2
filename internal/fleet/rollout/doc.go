// Package rollout holds a fleet's decisions. It does no I/O and signs nothing.
// Its caller loads, lets it decide, saves, and only then answers.
//
// A campaign is a standing wish that some devices run a release, and a recall a
// standing fact that some bundles must not run. Two functions carry the policy.
// Goal says what one device should do about all of them, and knows no generation.
// Issue compares that with what the device has been given, and makes the next statement.
//
// Both are computed when a device asks, so a pause, a cancel or a recall takes
// effect with one small write. Reconsider then brings a device's own rows, from
// which waves are counted, into line with its goal.
package rollout
