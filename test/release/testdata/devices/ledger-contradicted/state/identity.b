pawl 1 0000000000000001 00000116 a8811223a32dd380636eb154500f7ffd31496c1e9a970b30d804cfff9a8565b1
{"format":1,"device":"gw-1","chain":[{"authority":"acme","epoch":"b9fecc8cae2a6a7c","root_keys":[{"kty":"OKP","crv":"Ed25519","x":"aTqYMVVVrJPlxDgNqactSIhK4j2FK6OOVKw1QgLHKcE"}],"signing_keys":[{"kty":"OKP","crv":"Ed25519","x":"PPSDPJvZKDrJvl1sNOjONX3WZK3Y39cXjlaLdyzF4UY"}]}]}
