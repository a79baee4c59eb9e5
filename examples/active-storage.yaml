# yaml-language-server: $schema=../stocktake.schema.json
# Rails Active Storage. Each service in config/storage.yml appears as a bucket.
sources:
  rails:
    url: postgres://stocktake@localhost/app_production
    passwordEnv: RAILS_DATABASE_PASSWORD
    objects: |
      SELECT service_name AS bucket, key, byte_size AS size, created_at AS last_modified_date,
        -- The checksum is a base64 MD5, and so the ETag of a file that was uploaded in one part.
        encode(decode(checksum, 'base64'), 'hex') AS e_tag
      FROM active_storage_blobs
