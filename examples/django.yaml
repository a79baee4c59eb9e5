# yaml-language-server: $schema=../stocktake.schema.json
# Django, for `reconcile`. A FileField holds a name below the storage's `location`, or '' if it has no file.
#
#   stocktake reconcile --source django --with s3://my-bucket/media --ignore 'CACHE/*'
#
# Name EVERY FileField and ImageField of every model: the files of one that is left out look like orphans.
sources:
  django:
    url: postgres://stocktake@localhost/app
    passwordEnv: DJANGO_DATABASE_PASSWORD
    objects: |
      SELECT 'profile.avatar:' || id AS id, avatar AS key, updated_at AS last_modified_date FROM accounts_profile
      UNION ALL
      SELECT 'document.file:' || id, file, updated_at FROM docs_document
      UNION ALL
      SELECT 'document.preview:' || id, preview, updated_at FROM docs_document
