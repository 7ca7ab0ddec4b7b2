pawl 1 0000000000000001 000000e3 21e25c6dd6305a57f514a5d70d50c4ad8e1f712307651cdc67832271e824fd35
{"format":1,"id":"1e1996bf10203bd30f6be42b","device":"gw-1","no_past":{"before":{"boot":"95875c18-1094-4849-ace5-41abf5144223","uptime_ms":894445,"wall":"2026-12-29T23:32:11.57Z"},"releases":["2027.1"],"transitions":["to-2"]}}
