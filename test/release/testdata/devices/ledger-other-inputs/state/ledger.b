pawl 1 0000000000000003 000001ed 1519cf17c8a6fcd489bb859037eae27975805d076af45dedeb138ac789e7af0a
{"format":1,"id":"33b82d305fa786a0b7af37b6","device":"gw-1"}
{"key":"05d717698bba6d48cd05e957a2be18ff1fab2ae691116b7835903b52eb419d10","state":"done","name":"valve","version":1,"class":"external","scope":{"once_per":"release","name":"2027.1"},"fingerprint":"3fccee1a3752ef8280997244eb8ffd006ea1b9f0cdbce1df1a60d28383c480a6","dispatch":1,"receipt":"receipt","history":[{"at":"2026-12-29T23:32:11Z","became":"in-flight","dispatch":1},{"at":"2026-12-29T23:32:11Z","became":"done","dispatch":1}]}
