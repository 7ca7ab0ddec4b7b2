pawl 1 0000000000000001 00000116 cde4f04887d9a910f5cafca8bb0d811246f8f986bde2920c058ab2a675be1982
{"format":1,"device":"gw-1","chain":[{"authority":"acme","epoch":"b7e48983a329b826","root_keys":[{"kty":"OKP","crv":"Ed25519","x":"RBZQnTUqLmF6bSFpbKDKNAqSgSRjrPVz4YdqIh6_wPI"}],"signing_keys":[{"kty":"OKP","crv":"Ed25519","x":"NSBlf_VGObGb_4_URslMwxFssFE_vtI2y9-LwlMIsyM"}]}]}
