pawl 1 0000000000000001 00000116 24008af037bbc0ce0dc43bba875dfa4f2f7db06ad417c34d724e82bf020a2c61
{"format":1,"device":"gw-1","chain":[{"authority":"acme","epoch":"4253c1cde9b18ad6","root_keys":[{"kty":"OKP","crv":"Ed25519","x":"YIzVZkm4K5Jp5JzF4YCSwQmgjBUneSZc4acQmU8GCNM"}],"signing_keys":[{"kty":"OKP","crv":"Ed25519","x":"e9ikq1hYHTiC1QJ33EMxYWADsGOqAHV5O1VwNG9p324"}]}]}
