pawl 1 0000000000000001 00000116 bdd011f38d330d492941363142ea2af71a29be934a3c24ec277aa53d0254186d
{"format":1,"device":"gw-1","chain":[{"authority":"acme","epoch":"a87d43a7f828d24a","root_keys":[{"kty":"OKP","crv":"Ed25519","x":"CPST9YWAtfayaQ4mriRJNXIEKbHX_lWOuVOOFTBkLZ0"}],"signing_keys":[{"kty":"OKP","crv":"Ed25519","x":"hu8eXGj-fJxVPAb3-We6viQMI74oQujuzdKJ8_S9gF8"}]}]}
