pawl 1 0000000000000001 00000116 8610d9a9dbbb97ed08256bb0feb3ef8550286c0f4b84b3d96ccee41035acfe69
{"format":1,"device":"gw-1","chain":[{"authority":"acme","epoch":"5ace5e2dd1982ecf","root_keys":[{"kty":"OKP","crv":"Ed25519","x":"4XFq7D15PckCvMxzVF7cqz672r1_3JcteBgCpplN_ac"}],"signing_keys":[{"kty":"OKP","crv":"Ed25519","x":"K8-nBZKh_qq8Pn8tJU1vJX2leEzG3Nyg2Y1S6JwczMc"}]}]}
