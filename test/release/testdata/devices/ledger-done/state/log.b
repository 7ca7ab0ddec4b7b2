pawl 1 0000000000000001 00000105 bacbd190e116794143ad7fa5ccbede228c01ef08b1440c1f1067c8d41c9c27a1
{"format":1,"id":"7626a74131993b9bf16c6580","entries":[{"sequence":1,"time":"2026-12-29T23:32:11.499Z","decision":"noted","code":"initialised","reason":"the state of device \"gw-1\" was made"}],"last":1,"copied":{"record":"253308506c4bcbe9759c411f","batch":1}}
