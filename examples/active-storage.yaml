# yaml-language-server: $schema=../stocktake.schema.json
# Rails Active Storage. Each service in config/storage.yml appears as a bucket.
#
#   stocktake reconcile --source rails --bucket amazon --with s3://my-app-production
sources:
  rails:
    url: postgres://stocktake@localhost/app_production
    passwordEnv: RAILS_DATABASE_PASSWORD
    objects: |
      SELECT service_name AS bucket, id, key, byte_size AS size, created_at AS last_modified_date,
        -- Keys are unique across services, so `reconcile` can tell another service's file from an orphan.
        key AS storage_key,
        -- The checksum is a base64 MD5, and so the ETag of a file that was uploaded in one part.
        encode(decode(checksum, 'base64'), 'hex') AS e_tag
      FROM active_storage_blobs
