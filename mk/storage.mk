.PHONY: minio

# The tests of buckets start a MinIO of their own.
packages: minio

minio:
	@scripts/install-minio
